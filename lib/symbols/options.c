/* The options that name symbol files. Each file is checked at once, so that a mistake is an error.
 */
#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "symbols/store.h"

const struct option_spec symbol_options[] = {
    {"binary", "PATH[@0xBIAS]",
     "a program, library, JIT map, jitdump, core or memory dump; may be repeated"},
    {"symfs", "DIR", "look for the recorded files under this directory"},
    {"kallsyms", "FILE", "the kernel's symbols: a copy of /proc/kallsyms, or System.map"},
    {"guest-kallsyms", "FILE", "the same for a guest's kernel"},
    {"vmlinux", "FILE", "the kernel's ELF image"},
    {"buildid-dir", "DIR", "perf's build-id cache (default: ~/.debug)"},
    {"debuginfod", NULL, "fetch missing files from the servers in $DEBUGINFOD_URLS"},
    {"no-demangle", NULL, "show names as the linker has them"},
    {"inline", NULL,
     "give inlined functions rows in the functions view, not only frames in stacks"},
    {"no-inline", NULL, "leave inlined functions out of stacks"},
    {"no-symbols", NULL, "read no symbol files: show files and offsets"},
    {0},
};

bool wants_inlined(const struct settings *settings, bool by_default)
{
    vec_each (setting, &settings->given)
        if (!strcmp(setting->name, "inline") || !strcmp(setting->name, "no-inline"))
            by_default = !strcmp(setting->name, "inline");
    return by_default;
}

static bool blame(struct error *error, const char *option, const char *path)
{
    AUTO_FREE char *cause = xstrdup(error->message);
    return fail(error, "--%s %s: %s", option, path, cause);
}

static bool check_elf(const char *path, struct given_binary *binary, struct error *error)
{
    struct elf_file *file = elf_file_open(path, error);
    if (!file)
        return false;
    binary->build_id = file->build_id;
    binary->inode = file->inode;
    binary->is_kernel = is_vmlinux(file);
    bool has_segments = file->segments.count;
    elf_file_close(file);
    return has_segments || fail(error, "it has nothing to load, so it is damaged or no program");
}

static bool is_jit_map_name(const char *path)
{
    const char *extension = strrchr(path, '.');
    return extension && !strcmp(extension, ".map");
}

static bool open_binary(struct given_binary *binary, struct error *error)
{
    if (is_jit_map_name(binary->path))
        return (binary->jit_map = listing_open(binary->path, LISTING_JIT, error));
    bool is_dump = is_jitdump_path(binary->path);
    if (!is_dump && !is_apk_path(binary->path))
        return check_elf(binary->path, binary, error);
    CLEANUP(mapped_close) struct mapped content = {0};
    if (!map_regular_file(binary->path, &content, error))
        return false;
    return (is_dump ? jitdump_open(&(struct jitdump){0}, content.bytes)
                    : span_starts_with(content.bytes, "PK")) ||
           fail(error, "offset 0x0: it has no %s header", is_dump ? "jitdump" : "zip");
}

/* NULL if it is something else. */
static struct elf_file *open_core(const char *path)
{
    struct elf_file *file = elf_file_open(path, &(struct error){0});
    if (file && file->type == ET_CORE)
        return file;
    elf_file_close(file);
    return NULL;
}

static bool add_file(struct symbols *symbols, const char *path, bool has_address, u64 address,
                     struct error *error)
{
    bool is_known_by_name = is_jit_map_name(path) || is_jitdump_path(path) || is_apk_path(path);
    if (has_address && !is_known_by_name && is_raw_dump(path))
        return memory_add_raw(&symbols->memory, path, address, error);
    struct elf_file *core = open_core(path);
    if (core) {
        memory_add_core(&symbols->memory, core, address);
        return true;
    }
    vec_push(&symbols->binaries, (struct given_binary){xstrdup(path), address});
    return open_binary(vec_last(&symbols->binaries), error);
}

static bool add_binary(struct symbols *symbols, const char *argument, struct error *error)
{
    AUTO_FREE char *path = xstrdup(argument);
    char *at = strrchr(path, '@');
    struct stat status;
    u64 address = 0;
    bool has_address = at && !strncasecmp(at, "@0x", 3) && stat(argument, &status);
    if (has_address) {
        if (!parse_u64(span_of(at + 1), 16, &address))
            return fail_usage(error, "--binary %s: '%s' is not a hexadecimal bias", argument,
                              at + 1);
        *at = 0;
    }
    return add_file(symbols, path, has_address, address, error) || blame(error, "binary", path);
}

static bool read_kallsyms(const struct settings *settings, const char *option,
                          struct listing **kallsyms, struct error *error)
{
    const char *path = settings_get(settings, option);
    if (!path)
        return true;
    *kallsyms = listing_open(path, LISTING_KALLSYMS, error);
    return *kallsyms || blame(error, option, path);
}

static bool check_directory(const struct settings *settings, const char *option,
                            struct error *error)
{
    const char *path = settings_get(settings, option);
    struct stat status;
    if (!path)
        return true;
    int cause = stat(path, &status) ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    return !cause || fail(error, "--%s %s: %s", option, path, strerror(cause));
}

bool read_symbol_options(struct symbols *symbols, const struct settings *settings,
                         struct error *error)
{
    symbols->demangles = !settings_get(settings, "no-demangle");
    symbols->symfs = settings_get(settings, "symfs");
    symbols->vmlinux = settings_get(settings, "vmlinux");
    const char *cache = settings_get(settings, "buildid-dir"), *home = getenv("HOME");
    symbols->cache_directory = cache ? xstrdup(cache) : home ? xasprintf("%s/.debug", home) : NULL;
    if (settings_get(settings, "debuginfod") && !(symbols->fetcher = fetcher_new(error)))
        return false;
    size_t position = 0;
    for (const char *argument; (argument = settings_next(settings, "binary", &position));)
        if (!add_binary(symbols, argument, error))
            return false;
    if (symbols->vmlinux && !check_elf(symbols->vmlinux, &(struct given_binary){0}, error))
        return blame(error, "vmlinux", symbols->vmlinux);
    return check_directory(settings, "symfs", error) &&
           check_directory(settings, "buildid-dir", error) &&
           read_kallsyms(settings, "kallsyms", &symbols->kallsyms, error) &&
           read_kallsyms(settings, "guest-kallsyms", &symbols->guest_kallsyms, error);
}
