#include "base/archive.h"

#include "base/cursor.h"
#include "base/inflate.h"

static const struct archive {
    size_t offset;
    const char *magic, *name, *command;
} archives[] = {
    {257, "ustar", "a tar archive", "tar -xf"},
    {0, "PK\3\4", "a zip archive", "unzip"},
    {0, "7z\xbc\xaf\x27\x1c", "a 7-Zip archive", "7z x"},
    {0, "Rar!\x1a\7", "a RAR archive", "unrar x"},
    {4, "1AY&SY", "compressed with bzip2", "bzip2 -d"},
    {0, "\4\x22\x4d\x18", "compressed with LZ4", "lz4 -d"},
    {0, "\x89LZO", "compressed with lzop", "lzop -d"},
    {0, "LZIP\1", "compressed with lzip", "lzip -d"},
};

bool refuse_archive(struct span bytes, struct error *error)
{
    for (const struct archive *each = archives; each < archives + ARRAY_SIZE(archives); each++) {
        struct span magic;
        if (span_slice(bytes, each->offset, strlen(each->magic), &magic) &&
            span_equals(magic, each->magic))
            return fail(error, "this is %s; unpack it first, with %s", each->name, each->command);
    }
    enum compression inner = compression_of(bytes);
    return !inner ||
           fail(error, "this is compressed twice, the first time with %s; unpack it first",
                compression_name(inner));
}
