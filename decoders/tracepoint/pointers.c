#include "decoders/tracepoint/pointers.h"

#include <arpa/inet.h>

#include "base/cursor.h"

/* Linux's numbers, whatever this machine's are. */
enum {
    FAMILY_IPV4 = 2,
    FAMILY_IPV6 = 10
};

void put_joined_hex(struct buffer *out, struct span bytes, const char *separator)
{
    for (size_t i = 0; i < bytes.size; i++) {
        put_text(out, i ? separator : "");
        put_hex_bytes(out, (struct span){bytes.data + i, 1});
    }
}

static bool has_letter(struct span letters, char letter)
{
    return memchr(letters.data, letter, letters.size);
}

static void put_ipv4(struct buffer *out, const u8 *address)
{
    for (size_t i = 0; i < 4; i++) {
        put_text(out, i ? "." : "");
        put_decimal(out, address[i]);
    }
}

static void put_ipv6(struct buffer *out, const u8 *address, bool is_compressed)
{
    char text[INET6_ADDRSTRLEN];
    if (is_compressed) {
        put_text(out, inet_ntop(AF_INET6, address, text, sizeof text));
        return;
    }
    for (size_t i = 0; i < 16; i += 2) {
        put_text(out, i ? ":" : "");
        put_hex_bytes(out, (struct span){address + i, 2});
    }
}

static bool put_socket(struct buffer *out, struct span letters, struct span bytes, bool big_endian)
{
    u16 family = bytes.size >= 8 ? load_u16(bytes.data, big_endian) : 0;
    bool has_port = has_letter(letters, 'p');
    if (family == FAMILY_IPV4) {
        put_ipv4(out, bytes.data + 4);
    } else if (family == FAMILY_IPV6 && bytes.size >= 24) {
        put_text(out, has_port ? "[" : "");
        put_ipv6(out, bytes.data + 8, has_letter(letters, 'c'));
        put_text(out, has_port ? "]" : "");
    } else {
        return false;
    }
    if (has_port) {
        put_char(out, ':');
        put_decimal(out, load_u16(bytes.data + 2, true));
    }
    return true;
}

static void put_uuid(struct buffer *out, const u8 *bytes)
{
    static const u8 starts[] = {0, 4, 6, 8, 10, 16};
    for (size_t i = 0; i + 1 < ARRAY_SIZE(starts); i++) {
        put_text(out, i ? "-" : "");
        put_hex_bytes(out, (struct span){bytes + starts[i], (size_t)(starts[i + 1] - starts[i])});
    }
}

bool prints_pointee(struct span letters)
{
    static const char *const known[] = {"I4",  "I6",   "I6c", "IS", "ISc",
                                        "ISp", "ISpc", "M",   "U",  "Ub"};
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (span_equals(letters, known[i]))
            return true;
    return false;
}

bool put_pointee(struct buffer *out, struct span letters, struct span bytes, bool big_endian)
{
    if (has_letter(letters, 'S'))
        return put_socket(out, letters, bytes, big_endian);
    if (has_letter(letters, '4') && bytes.size >= 4)
        put_ipv4(out, bytes.data);
    else if (has_letter(letters, '6') && bytes.size >= 16)
        put_ipv6(out, bytes.data, has_letter(letters, 'c'));
    else if (has_letter(letters, 'M') && bytes.size >= 6)
        put_joined_hex(out, (struct span){bytes.data, 6}, ":");
    else if (has_letter(letters, 'U') && bytes.size >= 16)
        put_uuid(out, bytes.data);
    else
        return false;
    return true;
}
