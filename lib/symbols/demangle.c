#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

/* Not base/alloc.h: libiberty declares functions of the same names. */
#include "symbols/other_manglings.h"

enum {
    LONGEST_MANGLED = 8192,
    LONGEST_DEMANGLED = 65536,
};

struct demangling {
    struct buffer text;
    jmp_buf too_long;
};

bool looks_mangled(const char *name)
{
    if (name[0] != '_')
        return looks_like_java_or_ocaml(name);
    return name[1] == 'Z' || name[1] == 'R' || !strncmp(name, "_GLOBAL_", 8);
}

/*
 * Back references let a short name expand exponentially, and the demanglers have no other way to be
 * stopped. Their callback forms keep their state on the stack.
 */
static void append(const char *piece, size_t size, void *context)
{
    struct demangling *state = context;
    if (state->text.size + size > LONGEST_DEMANGLED)
        longjmp(state->too_long, 1);
    put_bytes(&state->text, piece, size);
}

static bool run_demanglers(struct demangling *state, const char *name, int options)
{
    if (setjmp(state->too_long))
        return false;
    /* Rust first: its older names are valid C++ names too. */
    /* They have no parameters, and it is the hash of the verbose form that tells instances apart.
     */
    if (rust_demangle_callback(name, options & DMGL_PARAMS ? DMGL_VERBOSE : options, append, state))
        return true;
    state->text.size = 0;
    return cplus_demangle_v3_callback(name, options, append, state);
}

char *demangle(const char *name, bool with_parameters)
{
    if (!looks_mangled(name) || strnlen(name, LONGEST_MANGLED) == LONGEST_MANGLED)
        return NULL;
    if (*name != '_') {
        AUTO_BUFFER text = {0};
        return put_java_or_ocaml(&text, name) ? strdup(buffer_text(&text)) : NULL;
    }
    /* A version, or @plt, is not part of the mangling. */
    const char *suffix = name + strcspn(name, "@");
    AUTO_BUFFER stem = {0};
    put_bytes(&stem, name, (size_t)(suffix - name));
    struct demangling state = {0};
    char *result = NULL;
    int options = with_parameters ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS;
    if (run_demanglers(&state, buffer_text(&stem), options) && state.text.size) {
        put_text(&state.text, suffix);
        result = strdup(buffer_text(&state.text));
    }
    buffer_free(&state.text);
    return result;
}
