// The second unit of shop.cc, with what a library would give it.
__attribute__((noinline)) static unsigned mix(unsigned sum, unsigned more)
{
    if (more % 2)
        sum ^= more;
    return sum * 7;
}

unsigned audit(unsigned sum)
{
    return mix(sum, sum >> 3) + 1;
}

extern "C" void __cxa_pure_virtual()
{
}

extern "C" void *memmove(void *to, const void *from, unsigned long size)
{
    auto *out = static_cast<volatile char *>(to);
    auto *in = static_cast<const char *>(from);
    for (unsigned long i = 0; i < size; i++) {
        unsigned long at = to < from ? i : size - 1 - i;
        out[at] = in[at];
    }
    return to;
}
