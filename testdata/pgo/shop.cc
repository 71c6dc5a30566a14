// A program for tests of profiles: templates, lambdas and static functions that get inlined, a
// virtual call, a loop that unrolls, and code that never runs. It needs no library, so it can be
// single-stepped quickly. It prints a checksum.
#include <algorithm>

unsigned audit(unsigned sum);

namespace shop {
struct Order {
    unsigned id, price;
};

struct Tax {
    virtual unsigned on(unsigned price) const = 0;
};

struct Flat : Tax {
    unsigned on(unsigned price) const override
    {
        return price + 3;
    }
};

struct Rate : Tax {
    unsigned on(unsigned price) const override
    {
        return price + price / 8;
    }
};

inline unsigned next(unsigned &state)
{
    state = state * 1664525 + 1013904223;
    return state >> 16;
}

volatile unsigned discounts, gifts;

static inline unsigned discounted(const Order &order, int number)
{
    if (number % 7)
        return order.price;
    discounts = 1;
    return order.price / 2;
}

template <class T> __attribute__((noinline)) T total(const Order *orders, int count)
{
    T sum = 0;
    for (int i = 0; i < count; i++)
        sum += orders[i].price;
    return sum;
}
} // namespace shop

// audit.cc has another function of this name, which never runs.
__attribute__((noinline)) static unsigned mix(unsigned sum, unsigned more)
{
    return sum * 31 + more;
}

__attribute__((noinline)) unsigned checkout(const shop::Order *orders, int count,
                                            const shop::Tax *const *taxes)
{
    auto wrap = [](int number) {
        if (number % 16 == 0)
            shop::gifts = 1;
    };
    unsigned sum = 0;
    for (int i = 0; i < count; i++) {
        wrap(i);
        unsigned price = taxes[i % 5 == 0]->on(shop::discounted(orders[i], i));
        if (price > 100000)
            sum = audit(sum);
        sum = mix(sum, price);
    }
    return sum;
}

volatile int order_count = 60;

extern "C" __attribute__((force_align_arg_pointer)) void _start()
{
    shop::Order orders[60];
    int count = order_count;
    unsigned state = 1;
    for (int i = 0; i < count; i++)
        orders[i] = {shop::next(state), shop::next(state) % 1000};
    std::sort(orders, orders + count, [](auto &a, auto &b) { return a.id < b.id; });
    shop::Flat flat;
    shop::Rate rate;
    const shop::Tax *taxes[] = {&flat, &rate};
    unsigned sum = checkout(orders, count, taxes) + shop::total<unsigned>(orders, count);

    char text[8];
    for (char &digit : text)
        digit = 'a' + sum % 16, sum /= 16;
    long write = 1;
    asm volatile("syscall" : "+a"(write) : "D"(1), "S"(text), "d"(8) : "rcx", "r11", "memory");
    asm volatile("syscall" : : "a"(60), "D"(0));
}
