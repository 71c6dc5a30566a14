"""Optimised programs with much inlining, and recordings with samples at chosen addresses."""

import re
from pathlib import Path
from typing import Iterable, Sequence

from .harness import Program
from .perfdata import BASIC, Context, Recording, Sample

CPP = """#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>
namespace shop {
struct Order { int id; double price; std::string name; };
static inline double discount(const Order &o) { return o.price * 0.99 + 0.01 * o.id; }
template <class T> __attribute__((noinline)) T total(const std::vector<Order> &orders) {
    T sum = 0;
    for (auto &order : orders) sum += discount(order);
    return sum;
}
inline void rank(std::vector<Order> &orders) {
    std::stable_sort(orders.begin(), orders.end(), [](auto &a, auto &b) { return a.id < b.id; });
    std::sort(orders.begin(), orders.end(), [](auto &a, auto &b) { return a.price < b.price; });
}
}
int main(int count, char **words) {
    std::mt19937 random(count);
    std::map<int, int> seen;
    std::unordered_map<std::string, double> sums;
    for (int round = 0; round < 8; round++) {
        std::vector<shop::Order> orders;
        for (int i = 0; i < 50000; i++) orders.push_back({seen[random() % 999]++, 1. * random()});
        shop::rank(orders);
        sums[words[0] + std::to_string(round)] = shop::total<double>(orders);
        sums[words[0]] += shop::total<float>(orders);
    }
    return sums.empty();
}
"""

RUST = """use std::collections::{BTreeMap, HashMap};
fn next(state: &mut u64) -> u64 { *state ^= *state << 13; *state ^= *state >> 7; *state }
fn largest(all: &[u64]) -> u64 { all.iter().map(|x| x.rotate_left(7) % 1003).max().unwrap() }
fn main() {
    let mut state = std::env::args().count() as u64;
    let mut all: Vec<u64> = (0..9999).map(|_| next(&mut state)).collect();
    let (mut sorted, mut hashed) = (BTreeMap::new(), HashMap::new());
    for x in &all { *sorted.entry(x % 50).or_insert(0) += 1; hashed.insert(x.to_string(), *x); }
    all.sort();
    println!("{} {} {}", largest(&all), sorted.len(), hashed.len());
}
"""

GO = """package main

import ("fmt"; "sort")

func next(state *uint64) uint64 { *state ^= *state << 13; return *state }
func main() {
    state, all := uint64(1), []int{}
    for i := 0; i < 99; i++ { all = append(all, int(next(&state))) }
    sort.Ints(all)
    fmt.Println(all)
}
"""


def instructions(objdump: Program, program: Path) -> list[tuple[int, str]]:
    """The address and text of each instruction, without the padding between functions."""
    listing = objdump("-d", "-j.text", "--no-show-raw-insn", program).stdout
    return [(int(address, 16), text)
            for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)$", listing, re.M)
            if not re.search(r"nop|int3|xchg +%ax,%ax", text)]


def symbol_addresses(nm: Program, program: Path) -> dict[str, int]:
    return {name: int(address, 16)
            for address, name in re.findall(r"^(\w+) . (.*)$", nm(program).stdout, re.M)}


def loaded(readelf: Program, program: Path, **attr: object) -> Recording:
    """A recording of call chains, with the program mapped at the addresses it was linked for."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN, period=1, **attr)
    recording.comm("app")
    segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", readelf("-lW", program).stdout)
    for offset, address, size in segments:
        recording.mmap2(int(address, 16), int(size, 16), str(program), int(offset, 16))
    return recording


def add_stacks(recording: Recording, stacks: Iterable[Sequence[int]]) -> Recording:
    """A sample for each stack, which has its innermost frame first."""
    for stack in stacks:
        recording.sample(ip=stack[0], callchain=[Context.USER, *stack])
    return recording
