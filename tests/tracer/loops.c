/* A program to single-step at -O2: nested loops, a switch, recursion, calls and a system call in
 * loops, an inlined function and a cold part. It needs no libc. */
#define APART __attribute__((noinline))

static unsigned state = 1;
static volatile unsigned sink;
static int table[24];

static inline __attribute__((always_inline)) unsigned draw(void)
{
    state = state * 1103515245 + 12345;
    return state >> 16;
}

static inline __attribute__((always_inline)) long system_call(long number)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(0L) : "rcx", "r11", "memory");
    return number;
}

APART __attribute__((cold)) static void complain(unsigned value)
{
    sink = value;
}

APART static void sort(int count)
{
    for (int i = 0; i < count; i++)
        table[i] = (int)draw();
    for (int i = 1; i < count; i++) {
        int value = table[i], at = i;
        for (; at && table[at - 1] > value; at--)
            table[at] = table[at - 1];
        table[at] = value;
    }
}

APART static unsigned interpret(int steps)
{
    unsigned value = 0;
    while (steps--) {
        switch (draw() % 7) {
        case 0:
            value += 3;
            break;
        case 1:
            value ^= sink;
            break;
        case 2:
            value *= 5;
            break;
        case 3:
            sink = value;
            break;
        case 4:
            value >>= 1;
            break;
        case 5:
            complain(value);
            sink = value + 1;
            break;
        default:
            value = ~value;
        }
    }
    return value;
}

APART static unsigned walk(unsigned depth)
{
    unsigned sum = sink;
    for (unsigned i = 0; i < depth; i++)
        sum += walk(i) ^ sink;
    return sum;
}

APART static unsigned ask(unsigned times)
{
    unsigned sum = 0;
    while (times--)
        sum += (unsigned)system_call(39);
    return sum;
}

static unsigned (*volatile const chores[])(unsigned) = {walk, walk, ask};

APART static void work(void)
{
    for (unsigned round = 0; round < 9; round++) {
        sort(10 + (int)round);
        sink = interpret(20 + (int)round);
        chores[round % 3](2 + round / 3);
    }
}

void _start(void);
__attribute__((force_align_arg_pointer)) void _start(void)
{
    work();
    /* The end of a run is in no sample, so let that be this. */
    for (int i = 0; i < 400; i++)
        complain(0);
    system_call(60);
}
