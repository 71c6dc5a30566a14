#include "browse/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "base/alloc.h"
#include "base/escape.h"

/* term.h makes a macro of every capability's name. */
#undef columns

/* How long Escape waits to become an arrow key, unless $ESCDELAY says. The default is a second. */
enum {
    ESCAPE_DELAY_MS = 25
};

struct terminal {
    SCREEN *screen;
    FILE *keyboard;
    int keyboard_fd;
    struct termios found;
    struct buffer farewell; /* undoes what curses has switched on */
    sigset_t old_mask;
    bool is_utf8;
    attr_t attributes[LOOK_COUNT];
};

bool terminal_is_usable(struct error *error)
{
    if (!isatty(STDOUT_FILENO))
        return fail_usage(error, "browse needs a terminal; bsdecode report prints the same tables");
    int status;
    bool is_known = setupterm(NULL, STDOUT_FILENO, &status) == OK,
         moves = is_known && cursor_address;
    if (is_known)
        del_curterm(cur_term);
    const char *name = getenv("TERM");
    return moves || fail_usage(error,
                               "browse cannot draw on a terminal of the type '%.100s'; set TERM, "
                               "or use bsdecode report, which prints the same tables",
                               name ? name : "");
}

/* Less its delays, such as $<2>, which only tputs understands. */
static void put_capability(struct buffer *out, const char *text)
{
    while (text && *text) {
        const char *end = text[0] == '$' && text[1] == '<' ? strchr(text, '>') : NULL;
        if (!end)
            put_char(out, *text);
        text = (end ? end : text) + 1;
    }
}

static void prepare_farewell(struct buffer *out)
{
    const char *const parts[] = {exit_attribute_mode, orig_pair, cursor_normal, keypad_local,
                                 exit_ca_mode ? exit_ca_mode : "\r\n"};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        put_capability(out, parts[i]);
}

static void choose_looks(struct terminal *terminal, bool wants_colour)
{
    static const struct {
        attr_t attributes;
        short colour;
    } looks[LOOK_COUNT] = {
        [LOOK_BOLD] = {A_BOLD},
        [LOOK_FAINT] = {A_DIM},
        [LOOK_TITLES] = {A_NORMAL, COLOR_CYAN},
        [LOOK_SOURCE] = {A_NORMAL, COLOR_GREEN},
        [LOOK_WARM] = {A_NORMAL, COLOR_YELLOW},
        [LOOK_HOT] = {A_BOLD, COLOR_RED},
        [LOOK_BAR] = {A_REVERSE},
        [LOOK_MATCH] = {A_BOLD | A_UNDERLINE, COLOR_MAGENTA},
    };
    bool has_colour =
        wants_colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (int look = 0; look < LOOK_COUNT; look++) {
        terminal->attributes[look] = looks[look].attributes;
        if (has_colour && looks[look].colour &&
            init_pair((short)look, looks[look].colour, -1) == OK)
            terminal->attributes[look] |= (attr_t)COLOR_PAIR(look);
    }
}

/* Ctrl-C becomes a key, so that it can cancel a scan. Ctrl-Z still suspends. */
static void take_keyboard(const struct terminal *terminal)
{
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    if (!getenv("ESCDELAY"))
        set_escdelay(ESCAPE_DELAY_MS);
    struct termios modes;
    if (tcgetattr(terminal->keyboard_fd, &modes))
        return;
    modes.c_cc[VINTR] = _POSIX_VDISABLE;
    tcsetattr(terminal->keyboard_fd, TCSANOW, &modes);
    def_prog_mode();
}

static void follow_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row || !size.ws_col ||
        !is_term_resized(size.ws_row, size.ws_col))
        return;
    resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
}

static void terminal_free(struct terminal *terminal)
{
    if (terminal->keyboard && terminal->keyboard != stdin)
        fclose(terminal->keyboard);
    buffer_free(&terminal->farewell);
    free(terminal);
}

struct terminal *terminal_open(bool wants_colour, struct error *error)
{
    struct terminal *terminal = NEW(struct terminal);
    setlocale(LC_CTYPE, "");
    terminal->is_utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
    terminal->keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    /* $LINES and $COLUMNS would go stale, so only follow_size sets the size. */
    use_env(false);
    if (terminal->keyboard && !tcgetattr(fileno(terminal->keyboard), &terminal->found))
        terminal->screen = newterm(NULL, stdout, terminal->keyboard);
    if (!terminal->screen) {
        error_set(error, true, "browse cannot read keys; bsdecode report prints the same tables");
        terminal_free(terminal);
        return NULL;
    }
    terminal->keyboard_fd = fileno(terminal->keyboard);
    prepare_farewell(&terminal->farewell);
    choose_looks(terminal, wants_colour);
    take_keyboard(terminal);
    follow_size();
    /* It gets through only during a wait, or one that came just before the wait would be missed. */
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &resize, &terminal->old_mask);
    return terminal;
}

void terminal_close(struct terminal *terminal)
{
    endwin();
    delscreen(terminal->screen);
    pthread_sigmask(SIG_SETMASK, &terminal->old_mask, NULL);
    terminal_free(terminal);
}

void terminal_rescue(const struct terminal *terminal)
{
    /* While the process is suspended, the terminal is already the shell's. */
    pid_t foreground = tcgetpgrp(terminal->keyboard_fd);
    if (foreground > 0 && foreground != getpgrp())
        return;
    /* If this is another thread, the one that draws is still running. */
    int screen = dup(STDOUT_FILENO), nowhere = open("/dev/null", O_WRONLY);
    if (screen >= 0)
        dup2(nowhere, STDOUT_FILENO);
    UNUSED ssize_t written = write(screen >= 0 ? screen : STDOUT_FILENO, terminal->farewell.data,
                                   terminal->farewell.size);
    tcsetattr(terminal->keyboard_fd, TCSANOW, &terminal->found);
}

size_t terminal_rows(UNUSED const struct terminal *terminal)
{
    return (size_t)MAX(LINES, 1);
}

size_t terminal_columns(UNUSED const struct terminal *terminal)
{
    return (size_t)MAX(COLS, 1);
}

static int key_of(int code)
{
    static const int keys[][2] = {
        {KEY_UP, PRESSED_UP},
        {KEY_DOWN, PRESSED_DOWN},
        {KEY_LEFT, PRESSED_LEFT},
        {KEY_RIGHT, PRESSED_RIGHT},
        {KEY_PPAGE, PRESSED_PAGE_UP},
        {KEY_NPAGE, PRESSED_PAGE_DOWN},
        {KEY_HOME, PRESSED_HOME},
        {KEY_END, PRESSED_END},
        {KEY_BTAB, PRESSED_BACK_TAB},
        {KEY_F(1), PRESSED_F1},
        {KEY_ENTER, PRESSED_ENTER},
        {'\r', PRESSED_ENTER},
        {KEY_BACKSPACE, PRESSED_BACKSPACE},
        {'\b', PRESSED_BACKSPACE},
    };
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (keys[i][0] == code)
            return keys[i][1];
    return code > 0 && code <= UINT8_MAX ? code : PRESSED_NOTHING;
}

/* The forms in which terminals send keys, after the Escape. */
static int key_of_sequence(const char *sequence)
{
    static const struct {
        const char *ending;
        int key;
    } keys[] = {{"A", PRESSED_UP},       {"B", PRESSED_DOWN},     {"C", PRESSED_RIGHT},
                {"D", PRESSED_LEFT},     {"H", PRESSED_HOME},     {"F", PRESSED_END},
                {"1~", PRESSED_HOME},    {"4~", PRESSED_END},     {"7~", PRESSED_HOME},
                {"8~", PRESSED_END},     {"5~", PRESSED_PAGE_UP}, {"6~", PRESSED_PAGE_DOWN},
                {"Z", PRESSED_BACK_TAB}, {"M", PRESSED_ENTER}};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (!strcmp(sequence + 1, keys[i].ending))
            return keys[i].key;
    return PRESSED_NOTHING;
}

/*
 * Curses knows only the sequences that $TERM lists, and over ssh that is often not quite the real
 * terminal. It passes any other on as Escape and letters, each of which would then be a command.
 */
static int key_after_escape(void)
{
    int code = getch();
    if (code != '[' && code != 'O') {
        if (code != ERR)
            ungetch(code);
        return PRESSED_ESCAPE;
    }
    char sequence[16] = {(char)code};
    for (size_t size = 1; size + 1 < sizeof sequence && (code = getch()) != ERR;) {
        sequence[size++] = (char)code;
        /* Parameters come before '@'. The Linux console's function keys have a second bracket. */
        if (code >= '@' && code != '[')
            break;
    }
    return key_of_sequence(sequence);
}

static int read_key(int code)
{
    return code == PRESSED_ESCAPE ? key_after_escape() : key_of(code);
}

int terminal_key(struct terminal *terminal, int wakeup, int milliseconds)
{
    int code = getch();
    if (code != ERR)
        return read_key(code);
    struct pollfd watched[] = {{terminal->keyboard_fd, POLLIN}, {wakeup, POLLIN}};
    struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    ppoll(watched, ARRAY_SIZE(watched), milliseconds < 0 ? NULL : &limit, &terminal->old_mask);
    follow_size();
    return watched[0].revents & (POLLHUP | POLLERR | POLLNVAL) ? TERMINAL_GONE : read_key(getch());
}

void terminal_erase(UNUSED struct terminal *terminal)
{
    erase();
}

void terminal_fill(struct terminal *terminal, size_t row, enum look look)
{
    mvhline((int)row, 0, ' ' | terminal->attributes[look], COLS);
}

/* For a terminal that is not known to take UTF-8. */
static wchar_t ascii_for(struct span character)
{
    static const struct {
        const char *drawn;
        wchar_t plain;
    } shapes[] = {{"│", '|'}, {"─", '-'}, {"├", '|'}, {"└", '`'}, {"┌", ','},
                  {"▁", '_'}, {"▂", '.'}, {"▃", ':'}, {"▄", '-'}, {"▅", '='},
                  {"▆", '+'}, {"▇", '*'}, {"█", '#'}};
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
        if (span_equals(character, shapes[i].drawn))
            return shapes[i].plain;
    return '?';
}

/* Takes a character off the text. It is drawn as *count copies of the one that is returned. */
static wchar_t next_character(const struct terminal *terminal, struct span *text, size_t *count)
{
    struct span character = {text->data, 1};
    while (character.size < text->size && (text->data[character.size] & 0xc0) == 0x80)
        character.size++;
    *text = (struct span){text->data + character.size, text->size - character.size};
    wchar_t wide = *character.data;
    *count = 1;
    if (wide >= ' ' && wide < 0x7f)
        return wide;
    if (terminal->is_utf8 &&
        mbrtowc(&wide, (const char *)character.data, character.size, &(mbstate_t){0}) ==
            character.size &&
        wcwidth(wide) >= 0)
        return wide;
    *count = text_width(character);
    return ascii_for(character);
}

void terminal_put(struct terminal *terminal, size_t row, size_t column, struct span text,
                  size_t skipped, enum look look)
{
    size_t screen = terminal_columns(terminal), end = skipped + screen - MIN(column, screen);
    attrset((int)terminal->attributes[look]);
    for (size_t at = 0, count; text.size && at < end;) {
        wchar_t wide = next_character(terminal, &text, &count);
        for (size_t width = (size_t)wcwidth(wide); count--; at += width)
            if (at >= skipped + !width && at + width <= end)
                mvaddnwstr((int)row, (int)(column + at - skipped), &wide, 1);
    }
    attrset(A_NORMAL);
}

void terminal_show(struct terminal *terminal, size_t caret)
{
    curs_set(caret != SIZE_MAX);
    move(LINES - 1, caret == SIZE_MAX ? 0 : (int)MIN(caret, terminal_columns(terminal) - 1));
    refresh();
}

void terminal_forget(UNUSED struct terminal *terminal)
{
    clearok(curscr, true);
}
