// Every way in which a call can begin or end. Each function has a C name and is never inlined.
#include <csetjmp>
#include <csignal>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noipa))

static volatile int sink;
static jmp_buf jump_point;
static sigjmp_buf fault_point;

FUNCTION int spin(int rounds)
{
    for (int i = 0; i < rounds; i++)
        sink = i;
    return rounds;
}

FUNCTION int recurse(int n)
{
    int sum = n < 2 ? spin(2) : recurse(n - 1) + recurse(n - 2);
    sink = sum;
    return sum;
}

FUNCTION int pong(int n);

FUNCTION int ping(int n)
{
    return n ? pong(n - 1) : spin(5);
}

FUNCTION int pong(int n)
{
    return ping(n);
}

FUNCTION __attribute__((cold)) void rare()
{
    spin(1);
    sink = 0;
}

FUNCTION int split(int n)
{
    if (n == 1)
        rare();
    return spin(n) + 1;
}

FUNCTION __attribute__((indirect_branch("thunk"))) int through_retpoline(int (*function)(int))
{
    return function(3) + 1;
}

FUNCTION void dive(int depth, void (*bottom)())
{
    if (depth)
        dive(depth - 1, bottom);
    else
        bottom();
    sink = depth;
}

FUNCTION void jump_out()
{
    longjmp(jump_point, 1);
}

FUNCTION void set_jump()
{
    if (!setjmp(jump_point))
        dive(3, jump_out);
    sink = spin(7);
}

FUNCTION void throw_out()
{
    throw 1;
}

struct cleanup {
    ~cleanup()
    {
        spin(4);
    }
};

FUNCTION void clean_up()
{
    cleanup on_exit;
    dive(1, throw_out);
}

FUNCTION void try_catch()
{
    try {
        clean_up();
    } catch (int) {
        sink = spin(9);
    }
}

FUNCTION void on_signal(int)
{
    sink = spin(11);
}

FUNCTION void send_signal()
{
    sink = kill(getpid(), SIGUSR1);
}

FUNCTION void on_fault(int)
{
    siglongjmp(fault_point, 1);
}

FUNCTION void fault()
{
    __builtin_trap();
}

FUNCTION void survive_fault()
{
    if (!sigsetjmp(fault_point, 1))
        dive(2, fault);
    sink = spin(13);
}

FUNCTION void round_of_calls(int round)
{
    recurse(5 + round);
    ping(4);
    split(round);
    through_retpoline(spin);
    sink = getppid();
    set_jump();
    dive(1, send_signal);
    survive_fault();
    sink = round;
}

int main()
{
    signal(SIGUSR1, on_signal);
    signal(SIGILL, on_fault);
    for (int round = 0; round < 3; round++)
        round_of_calls(round);
    try_catch();
    return spin(0);
}
