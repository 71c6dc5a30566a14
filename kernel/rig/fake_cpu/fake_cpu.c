/*
 * Built into the kernel of kernel/test-lbr. QEMU has no PMU, so this answers CPUID and the MSR
 * instructions in its place, through the paravirtualisation hooks. The PMU drivers run unchanged.
 *
 * Its parameters, for the command line or /sys/module/fake_cpu/parameters/, are in hex:
 *   cpuid=LEAF,EAX,EBX,ECX,EDX  sets these bits in that leaf, or all of a leaf about the PMU
 *   msr=NUMBER,VALUE            gives a register its value
 *   branches                    is what the Intel driver reads from the LBR, a branch on each line
 */
#include <linux/moduleparam.h>
#include <linux/perf_event.h>

#include "perf_event.h"

static struct leaf {
    u32 number, eax, ebx, ecx, edx;
} leaves[8];
static unsigned leaf_count;

static struct fake_msr {
    u32 number;
    u64 value;
} registers[512];
static unsigned register_count;

/* QEMU has no PMU, yet leaves some of these filled in. */
static bool describes_pmu(u32 leaf)
{
    return leaf == 0xa || leaf == 0x1c || leaf == 0x80000022;
}

static void fake_cpuid(u32 *eax, u32 *ebx, u32 *ecx, u32 *edx)
{
    u32 number = *eax, subleaf = *ecx;
    native_cpuid(eax, ebx, ecx, edx);
    if (describes_pmu(number))
        *eax = *ebx = *ecx = *edx = 0;
    if (number == 7 && subleaf) /* of the leaves faked, only this one has subleaves */
        return;
    for (const struct leaf *leaf = leaves; leaf < leaves + leaf_count; leaf++) {
        if (leaf->number != number)
            continue;
        *eax |= leaf->eax;
        *ebx |= leaf->ebx;
        *ecx |= leaf->ecx;
        *edx |= leaf->edx;
    }
}

static struct fake_msr *find_register(u32 number)
{
    for (unsigned i = 0; i < register_count; i++)
        if (registers[i].number == number)
            return &registers[i];
    return NULL;
}

static void set_register(u32 number, u64 value)
{
    struct fake_msr *msr = find_register(number);
    if (!msr) {
        BUG_ON(register_count == ARRAY_SIZE(registers));
        msr = &registers[register_count++];
    }
    *msr = (struct fake_msr){number, value};
}

static u64 read_msr_safe(u32 number, int *error)
{
    const struct fake_msr *msr = find_register(number);
    *error = 0;
    return msr ? msr->value : native_read_msr_safe(number, error);
}

/* QEMU ignores writes to the registers that it lacks, and reads them as zero. */
static int write_msr_safe(u32 number, u32 low, u32 high)
{
    u64 value = (u64)high << 32 | low;
    if (!find_register(number)) {
        int error = native_write_msr_safe(number, low, high);
        if (error || !value || native_read_msr(number))
            return error;
    }
    set_register(number, value);
    return 0;
}

static u64 read_msr_or_warn(u32 number)
{
    int error;
    u64 value = read_msr_safe(number, &error);
    WARN_ON(error);
    return value;
}

static void write_msr_or_warn(u32 number, u32 low, u32 high)
{
    WARN_ON(write_msr_safe(number, low, high));
}

/* The command line is parsed before the kernel identifies the CPU and makes these calls direct. */
static void install_hooks(void)
{
    pv_ops.cpu.cpuid = fake_cpuid;
    pv_ops.cpu.read_msr = read_msr_or_warn;
    pv_ops.cpu.write_msr = write_msr_or_warn;
    pv_ops.cpu.read_msr_safe = read_msr_safe;
    pv_ops.cpu.write_msr_safe = write_msr_safe;
}

static int set_cpuid(const char *text, const struct kernel_param *parameter)
{
    struct leaf leaf;
    if (leaf_count == ARRAY_SIZE(leaves) || sscanf(text, "%x,%x,%x,%x,%x", &leaf.number, &leaf.eax,
                                                   &leaf.ebx, &leaf.ecx, &leaf.edx) != 5)
        return -EINVAL;
    leaves[leaf_count++] = leaf;
    install_hooks();
    return 0;
}

static int set_msr(const char *text, const struct kernel_param *parameter)
{
    struct fake_msr msr;
    if (sscanf(text, "%x,%llx", &msr.number, &msr.value) != 2)
        return -EINVAL;
    set_register(msr.number, msr.value);
    return 0;
}

static int get_branches(char *text, const struct kernel_param *parameter)
{
    /* An event would bring this selection; without one the driver skips the INFO registers. */
    static struct er_account selection;
    static struct cpu_hw_events cpu = {.lbr_sel = &selection};
    int length = 0;
    if (x86_pmu.lbr_nr && x86_pmu.lbr_read)
        x86_pmu.lbr_read(&cpu);
    for (u64 i = 0; i < cpu.lbr_stack.nr; i++) {
        const struct perf_branch_entry *entry = &cpu.lbr_entries[i];
        length +=
            sysfs_emit_at(text, length, "%llx %llx %x %x %x %x %x\n", entry->from, entry->to,
                          entry->mispred, entry->cycles, entry->type, entry->in_tx, entry->abort);
    }
    return length;
}

static const struct kernel_param_ops cpuid_ops = {.set = set_cpuid};
static const struct kernel_param_ops msr_ops = {.set = set_msr};
static const struct kernel_param_ops branches_ops = {.get = get_branches};
module_param_cb(cpuid, &cpuid_ops, NULL, 0);
module_param_cb(msr, &msr_ops, NULL, 0200);
module_param_cb(branches, &branches_ops, NULL, 0400);
