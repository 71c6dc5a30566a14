#include "symbols/other_manglings.h"

#include <ctype.h>

#include "base/text.h"

static bool is_ocaml(const char *name)
{
    return !strncmp(name, "caml", 4) && isupper((u8)name[4]);
}

bool looks_like_java_or_ocaml(const char *name)
{
    return (*name == 'L' && strchr(name, ';')) || (*name == 'c' && is_ocaml(name));
}

/* Two underscores part modules, and $ starts a character in hexadecimal. */
static void put_ocaml(struct buffer *out, const char *name)
{
    while (*name) {
        u64 code;
        if (name[0] == '_' && name[1] == '_') {
            put_char(out, '.');
            name += 2;
        } else if (*name == '$' && isxdigit((u8)name[1]) && isxdigit((u8)name[2]) &&
                   parse_u64((struct span){(const u8 *)name + 1, 2}, 16, &code) && code) {
            put_char(out, (char)code);
            name += 3;
        } else {
            put_char(out, *name++);
        }
    }
}

/* Both take one type off the start of a descriptor. NULL if it has none. */
static const char *put_class(struct buffer *out, const char *type)
{
    for (type++; *type && *type != ';'; type++)
        put_bytes(out, *type == '/' ? "." : type, 1);
    return *type ? type + 1 : NULL;
}

static const char *put_type(struct buffer *out, const char *type)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const words[] = {"byte", "char", "double", "float",
                                        "int",  "long", "short",  "boolean"};
    size_t dimensions = strspn(type, "[");
    type += dimensions;
    const char *letter = *type ? strchr(letters, *type) : NULL;
    if (letter)
        put_text(out, words[letter - letters]);
    type = letter ? type + 1 : *type == 'L' ? put_class(out, type) : NULL;
    while (dimensions--)
        put_text(out, "[]");
    return type;
}

/* "Ljava/lang/String;charAt(I)C". The type of the result is left out. */
static bool put_java(struct buffer *out, const char *name)
{
    const char *method = put_class(out, name), *type = method ? strchr(method, '(') : NULL;
    if (!type)
        return false;
    if (isalpha((u8)*method))
        put_char(out, '.');
    put_bytes(out, method, (size_t)(++type - method));
    for (const char *first = type; type && *type != ')'; type = put_type(out, type))
        put_text(out, type == first ? "" : ", ");
    put_char(out, ')');
    return type && type[1];
}

bool put_java_or_ocaml(struct buffer *out, const char *name)
{
    if (!is_ocaml(name))
        return put_java(out, name);
    put_ocaml(out, name + 4);
    return true;
}
