// Functions that GCC makes up, and gives no line of declaration. Each has a statement that runs a
// number of times that no other does. It needs no library, so that it can be single-stepped.
#include <coroutine>

volatile int sink;

template <class Visitor> __attribute__((noinline)) void visit(Visitor visitor)
{
    for (int i = 0; i < 30; i++)
        visitor(i);
}

// The lambdas of an inline function have linkage names.
inline void lambdas(int first, int second)
{
    visit([first,
           second](int i) {
        if (i % 7 == first)
            sink = second; // 5 times
    });
    visit([](int i) __attribute__((noinline)) {
        if (i % 4 == 0)
            sink = i; // 8 times
    });
}

__attribute__((noinline)) void region()
{
    sink = 1;
#pragma omp parallel
    for (int i = 0; i < 65; i++)
        if (i % 5 == 0)
            sink = i; // 13 times
}

extern "C" void GOMP_parallel(void (*body)(void *), void *data, unsigned, unsigned)
{
    body(data);
}

struct Task {
    struct promise_type {
        static void *operator new(unsigned long)
        {
            static char frame[256];
            return frame;
        }
        static void operator delete(void *) {}
        Task get_return_object() { return {Handle::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    using Handle = std::coroutine_handle<promise_type>;
    Handle handle;
};

__attribute__((noinline)) Task coroutine()
{
    for (int i = 0; i < 22; i++) {
        if (i % 2)
            sink = i; // 11 times
        co_await std::suspend_always{};
    }
}

extern "C" void _start()
{
    lambdas(sink, sink);
    region();
    for (Task task = coroutine(); !task.handle.done();)
        task.handle.resume();
    asm("syscall" : : "a"(60), "D"(0));
}
