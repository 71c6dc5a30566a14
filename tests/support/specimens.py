"""Small inputs of every format, with as many of its features as fit: for fuzzing and properties.

Each function gives specimens by name. Code addresses are those of testdata/demo/demo.
"""

import struct

from . import ibs, imc, pt, spe
from .perfdata import (BASIC, Branch, BranchSample, Context, Feature, Kind, Mode, Read, Recording,
                       Sample)
from .tracepoints import add_event, common, format_text, tracing_data

TEXT, ENTRY, KERNEL = 0x401000, 0x40127a, 0xffffffff81000000
MODULE, JIT, STACK = 0xffffffffc0000000, 0x50000000, 0x7ff00000
BP_SP_IP = 0b111 << 6
USER_CHAIN = [Context.USER, 0x4010b0, 0x4011d5, 0x401285]
Specimens = dict[str, bytes]


def branches(seed: int, count: int = 4) -> list[Branch]:
    return [Branch(TEXT + 0x200 - 0x60 * slot + seed, TEXT + 0x240 - 0x60 * slot, slot == 1,
                   cycles=slot + 3, type=(seed + slot) % 9) for slot in range(count)]


def add_mappings(recording: Recording) -> None:
    recording.features.arch("x86_64")
    recording.mmap(KERNEL, 1 << 24, "[kernel.kallsyms]_text", KERNEL, pid=-1, mode=Mode.KERNEL)
    recording.mmap(MODULE, 1 << 16, "/lib/modules/6.1/ext4.ko", pid=-1, mode=Mode.KERNEL)
    recording.comm("demo", exec=True)
    recording.mmap2(TEXT, 0x1000, "/opt/demo/demo", 0x1000)
    recording.mmap2(JIT, 0x1000, "//anon")


def mixed() -> Recording:
    """Samples in a program, the kernel, a module and JIT code, with branches and user stacks."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK | Sample.REGS_USER | Sample.STACK_USER,
                    regs_user=BP_SP_IP, stack_user=96)
    add_mappings(recording)
    stack = recording.encoder.words(*[STACK + 32, 0x4011d5, 0x401285] * 4)
    for ip in [*range(TEXT + 1, TEXT + 0x2a0, 0x4b), JIT + 8, KERNEL + 0x1010, MODULE + 0x20]:
        recording.sample(ip=ip, branches=branches(ip % 7), stack_user=stack,
                         regs_user=[STACK + 16, STACK, ip if ip < KERNEL else 0x4010b0],
                         mode=Mode.USER if ip < KERNEL else Mode.KERNEL)
    return recording


def branch_stacks(recording: Recording) -> Recording:
    recording.event("cycles:u", BASIC | Sample.CPU | Sample.BRANCH_STACK | Sample.CALLCHAIN)
    add_mappings(recording)
    recording.features.build_id("/lib/libc.so.6", bytes(range(20)))
    for number in range(4):
        recording.sample(ip=TEXT + 0xb0, branches=branches(number), callchain=USER_CHAIN)
    return recording


def every_field(order: str) -> Recording:
    recording = Recording(order)
    fields = sum(Sample) - Sample.WEIGHT
    for name in ("cycles", "instructions"):
        recording.event(
            name, fields, read_format=sum(Read), regs_user=BP_SP_IP, regs_intr=3, stack_user=16,
            branch_sample_type=BranchSample.ANY | BranchSample.HW_INDEX | BranchSample.COUNTERS)
    add_mappings(recording)
    features = recording.features
    features.hostname("host")
    features.osrelease("6.1.0")
    features.cpuid("GenuineIntel,6,151,2")
    features.nrcpus(2)
    features.cmdline("perf", "record")
    features.pmu_mappings({"cpu": 4, "software": 1})
    features.group_desc(("{anon}", 0, 2))
    features.cpu_pmu_caps({"branches": "32", "branch_counter_nr": "2", "branch_counter_width": "2"})
    features.pmu_caps({"cpu_core": {"pmu_name": "alderlake_hybrid"}})
    features.raw(Feature.CLOCK_DATA, recording.encoder.pack("IIQQ", 1, 1, 10**18, 10**9))
    for number in range(1, 4):
        recording.sample(
            ip=TEXT + 0xb0, addr=STACK, read=[10 * number, 30 * number], callchain=USER_CHAIN,
            raw=b"raw", branches=branches(number, 2), regs_user=[STACK, STACK, TEXT + 0xb0],
            stack_user=bytes(16), weight=(9, 2, 1), data_src=0x1e29080142, regs_intr=[1, 2],
            phys_addr=0x1000, cgroup=1, data_page_size=4096, aux=b"aux")
    return recording


def every_record() -> Recording:
    recording = Recording()
    recording.event("cycles", BASIC | Sample.ID | Sample.CPU | Sample.CALLCHAIN)
    calls = recording.event("branches", BASIC | Sample.ID | Sample.CPU | Sample.BRANCH_STACK,
                            branch_sample_type=BranchSample.USER | BranchSample.CALL_STACK)
    recording.raw(Kind.ID_INDEX, recording.encoder.words(1, 1, 0, 0, 100))
    recording.time_conv(1, 1, 0)
    add_mappings(recording)
    recording.fork(100, pid=101)
    recording.mmap2(TEXT + 0x100, 0x2000, "/lib/libc.so.6", build_id=bytes(range(20)), pid=101)
    recording.mmap(KERNEL, 1 << 24, "[guest.kernel.kallsyms]_text", mode=Mode.GUEST_KERNEL)
    recording.kernel_record(17, struct.pack("<QIHH16s", MODULE + 0x20000, 64, 1, 0, b"bpf_prog_a"))
    recording.sample(ip=KERNEL, mode=Mode.KERNEL,
                     callchain=[Context.KERNEL, KERNEL, Context.USER_DEFERRED, 7])
    recording.callchain_deferred(7, USER_CHAIN[1:])
    recording.sample(calls, ip=TEXT + 0x180, branches=branches(0), pid=101)
    recording.sample(ip=KERNEL + 16, mode=Mode.GUEST_KERNEL)
    recording.lost(3)
    recording.lost_samples(2)
    recording.throttle()
    recording.throttle(False)
    recording.switch(True, other=(101, 101))
    recording.finished_round()
    recording.exit(pid=101)
    recording.sample(ip=JIT)
    return recording


def perf() -> Specimens:
    packed = branch_stacks(Recording())
    packed.compress(piece=150)
    packed2 = every_record()
    packed2.compress(Kind.COMPRESSED2)
    return {
        "branches": branch_stacks(Recording()).file(),
        "killed": branch_stacks(Recording()).file(killed=True),
        "2010": branch_stacks(Recording(layout_2010=True)).file(),
        "unnamed": branch_stacks(Recording(">", event_desc=False)).pipe(),
        "fields": every_field("<").file(),
        "fields-big-endian": every_field(">").file(),
        "fields-pipe": every_field("<").pipe(),
        "records": every_record().file(),
        "records-pipe": every_record().pipe(),
        "compressed": packed.file(),
        "compressed2": packed2.pipe(),
        "mixed": mixed().file(),
    }


def event_trace() -> bytes:
    trace = pt.Packets()
    for vector in (14, 236):
        trace.psb()
        trace.wait(700)
        trace.interrupt(vector, TEXT + vector, fault_address=STACK)
        trace.interrupt_flag(False, KERNEL)
        trace.wait(900)
        trace.iret(KERNEL + 64)
        trace.interrupt_flag(True, TEXT)
        trace.cfe(pt.Cfe.VMEXIT, TEXT, vector=None, owns_fup=True, exit_reason=48)
        trace.wait(300)
        trace.cfe(pt.Cfe.VMENTRY)
    return bytes(trace.data)


def flow_trace() -> bytes:
    """Not a run that could happen, but it starts in the program and takes many turns."""
    trace = pt.Packets()
    for start in (ENTRY, 0x4010af, 0x4011c3):
        trace.psb(start)
        for number in range(24):
            trace.tnt(number % 5 != 3, 6 if start == ENTRY else 20)
            trace.wait(30)
        trace.cfe(pt.Cfe.INTR, 0x4010af, vector=33, owns_fup=False)
        trace.ip(pt.PGD, None)
        trace.iret()
        trace.ip(pt.PGE, 0x4010af)
        trace.ip(pt.TIP, TEXT)
        trace.add(pt.OVF)
    return bytes(trace.data)


def raw_pt() -> Specimens:
    return {"events": event_trace(), "flow": flow_trace()}


def spe_of_demo() -> bytes:
    return spe.encode([spe.branch(TEXT + 0x40, None), spe.branch(TEXT + 0x40, TEXT, previous=TEXT),
                       spe.load(TEXT + 8, STACK, 9), spe.store(TEXT + 12, STACK + 8, tid=7)])


def raw_spe() -> Specimens:
    return {"packets": spe.every_packet(), "demo": spe_of_demo()}


def perf_payloads() -> Specimens:
    config = pt.EVENT | pt.TIMED | pt.CYC
    flow = pt.pt_recording(None, config | pt.BRANCH)
    add_mappings(flow)
    flow.auxtrace(flow_trace(), reference=1)
    cpus = pt.pt_recording(None, config, per_cpu=True, address_filter="filter 0x1000/0x10@/demo")
    for cpu in range(2):
        cpus.itrace_start(cpu=cpu)
        cpus.switch(other=(0, 0), cpu=cpu)
        cpus.auxtrace(event_trace()[:96], idx=cpu, cpu=cpu, reference=1)
        cpus.aux(0, 96, flags=cpu, cpu=cpu)
        cpus.auxtrace(event_trace()[96:], offset=96, idx=cpu, cpu=cpu, reference=2)
    snapshots = pt.pt_recording(event_trace(), config, snapshots=True)
    snapshots.auxtrace(event_trace()[40:] + flow_trace(), offset=40)
    power = Recording(">")
    power.event("trace_imc/trace_cycles/", BASIC | Sample.RAW, type=8, config=0x10200000)
    power.features.pmu_mappings({"trace_imc": 8})
    power.features.cpuid("130,512")
    for record in imc.all_modes():
        power.sample(ip=imc.KERNEL_IP, raw=record)
    amd = ibs.perf_data([*ibs.random_ops(5), *ibs.random_fetches(3)])
    arm = spe.perf_data(spe.every_packet()[:200], [spe.N1, spe.HIP12], version=2, config2=9)
    arm.aux(0, 200, spe.TRUNCATED | spe.PARTIAL | spe.COLLISION, cpu=0)
    arm.switch(cpu=1)
    arm.auxtrace(spe_of_demo(), idx=1, cpu=1)
    add_mappings(arm)
    return {"pt-flow": flow.file(), "pt-cpus": cpus.pipe(), "pt-snapshots": snapshots.file(),
            "imc": power.file(), "ibs": amd.file(), "ibs-pipe": amd.pipe(),
            "spe": arm.file(), "spe-pipe": spe.perf_data(spe.every_packet()).pipe()}


def tracepoints() -> Specimens:
    fields = [("char comm[8]", 8, 8, 0), ("pid_t pid", 16, 4, 1), ("short pair[2]", 20, 4, 1),
              ("const void * where", 24, 8, 0), ("__data_loc char[] path", 32, 4, 0),
              ("__rel_loc u16[] near", 36, 4, 0)]
    text = format_text("kinds", 7, fields, '"pid=%d path=%s", REC->pid, __get_str(path)')

    def recording(order: str) -> Recording:
        made = Recording(order)
        add_event(made, "demo:kinds", 7)
        made.features.tracing_data(tracing_data({"demo": [text]}, order))
        for pid in range(3):
            made.sample(ip=KERNEL, raw=common(7, order) + struct.pack(
                order + "8sihhQII4s4s", b"demo", pid, -1, 2, KERNEL, 4 << 16 | 40, 4 << 16 | 4,
                b"/a", b"1234"))
        return made

    return {"file": recording("<").file(), "pipe": recording(">").pipe()}


def raw_imc() -> Specimens:
    return {"modes": imc.filled_up(b"".join(imc.all_modes()), 512), "run": imc.run(0, 16),
            "drained": imc.drained(imc.run(20, 3) + imc.run(3, 5))}


def raw_ibs() -> Specimens:
    ops, fetches = ibs.random_ops(4), ibs.random_fetches(3)
    return {"oprofile": ibs.oprofile([*ops, *fetches]),
            "oprofile-32": ibs.oprofile([*fetches, *ops], 4, target=True),
            "xenoprof": ibs.xenoprof([*ops, *fetches]),
            "toolkit-op": ibs.toolkit(ops), "toolkit-fetch": ibs.toolkit(fetches)}


def lbr() -> Specimens:
    def ring(depth: int, *bases: int) -> str:
        return "".join(f"{base + slot:#x} = {TEXT + 8 * slot + base % 256:x}\n"
                       for slot in range(depth) for base in bases)

    return {"skylake": f"cpu 1\n1c9 3\n1c8 0\n{ring(32, 0x680, 0x6c0, 0xdc0)}".encode(),
            "layout": f"nr=4,from=0x40,to=0x60,format=3\n1c9: 1h\n{ring(4, 0x40, 0x60)}".encode(),
            "arch": f"{ring(3, 0x1500, 0x1600, 0x1200)}---\n".encode() * 2,
            "haswell": f"345 4\nmsr[1c9] = 0`2\n{ring(16, 0x680, 0x6c0)}".encode("utf-16"),
            "amd": ring(32, 0xc0010300).encode()}


def listings() -> Specimens:
    kallsyms = (f"{KERNEL:x} T _text\n{KERNEL + 0x1000:x} t schedule\n{KERNEL + 0x1000:x} W alias\n"
                f"{KERNEL + 0x9000:x} D jiffies\n{MODULE:x} t ext4_read\t[ext4]\n")
    jit = (f"{JIT:x} 40 LazyCompile:*main app.js:1\n0x{JIT + 4:x} 0x10 _ZN4demo3runEi\n"
           f"{TEXT:x} 300 _RNvCs1234_4demo4main\n")
    return {"kallsyms": kallsyms.encode(), "jit": jit.encode(), "utf-16": jit.encode("utf-16")}


def by_fuzz_target() -> dict[str, Specimens]:
    """As they are stored in testdata/fuzz/."""
    return {"perf": perf(), "perf-payloads": perf_payloads(), "tracepoint": tracepoints(),
            "imc": raw_imc(), "ibs": raw_ibs(), "pt": raw_pt(), "spe": raw_spe(),
            "lbr": lbr(), "listing": listings()}
