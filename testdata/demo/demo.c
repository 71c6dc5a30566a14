/* A small program with every kind of branch: it sorts through a comparator pointer, interprets
 * byte code through a jump table, recurses, and follows Collatz sequences, whose branch no
 * predictor can learn. It prints a checksum, and builds with or without a C library. */
#include <stdbool.h>
#include <stdint.h>

enum {
    VALUES = 64
};

typedef bool (*comparator)(uint32_t a, uint32_t b);

static uint32_t next_random(uint32_t *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 16;
}

static bool by_value(uint32_t a, uint32_t b)
{
    return a < b;
}

static bool by_low_byte(uint32_t a, uint32_t b)
{
    return (a & 0xff) < (b & 0xff);
}

static void insertion_sort(uint32_t *values, int count, comparator before)
{
    for (int i = 1; i < count; i++) {
        uint32_t value = values[i];
        int hole = i;
        for (; hole > 0 && before(value, values[hole - 1]); hole--)
            values[hole] = values[hole - 1];
        values[hole] = value;
    }
}

enum opcode {
    ADD,
    MULTIPLY,
    SHIFT,
    INVERT,
    SWAP,
    REPEAT,
    HALT,
};

static uint32_t interpret(const uint8_t *code, uint32_t a, uint32_t b, int rounds)
{
    for (const uint8_t *next = code;;) {
        switch (*next++) {
        case ADD:
            a += b;
            break;
        case MULTIPLY:
            a *= 31;
            break;
        case SHIFT:
            a ^= a >> 7;
            break;
        case INVERT:
            b = ~b;
            break;
        case SWAP:
            a = __builtin_bswap32(a);
            break;
        case REPEAT:
            if (--rounds > 0)
                next = code;
            break;
        default:
            return a;
        }
    }
}

static uint32_t fibonacci(uint32_t n)
{
    if (n < 2)
        return n;
    return fibonacci(n - 1) + fibonacci(n - 2);
}

static uint32_t collatz_steps(uint64_t n)
{
    uint32_t steps = 0;
    for (; n > 1; steps++) {
        if (n & 1)
            n = (3 * n + 1) / 2;
        else
            n /= 2;
    }
    return steps;
}

static uint32_t checksum(void)
{
    static const uint8_t code[] = {ADD, MULTIPLY, SHIFT, ADD, INVERT, SWAP, ADD, REPEAT, HALT};
    uint32_t values[VALUES];
    uint32_t state = 1;
    for (int i = 0; i < VALUES; i++)
        values[i] = next_random(&state);
    insertion_sort(values, VALUES, by_low_byte);
    insertion_sort(values, VALUES, by_value);

    uint32_t sum = fibonacci(14);
    for (int i = 0; i < VALUES; i++)
        sum = interpret(code, sum, values[i], 5) + collatz_steps(values[i]);
    return sum;
}

#if __STDC_HOSTED__
#include <stdio.h>

int main(void)
{
    printf("%08x\n", checksum());
    return 0;
}
#else
enum {
    SYS_WRITE = 1,
    SYS_EXIT = 60,
};

static void system_call(long number, long a, const void *b, long c)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
}

static void print_hex(uint32_t value)
{
    char line[9] = {[8] = '\n'};
    for (int i = 7; i >= 0; i--, value >>= 4)
        line[i] = "0123456789abcdef"[value & 15];
    system_call(SYS_WRITE, 1, line, sizeof line);
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
    print_hex(checksum());
    system_call(SYS_EXIT, 0, 0, 0);
}
#endif
