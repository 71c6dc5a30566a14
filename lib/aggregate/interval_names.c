/* What vectors and VM exit reasons are called. */
#include "aggregate/intervals.h"

static const char *const vector_names[256] = {
    [0] = "#DE",
    [1] = "#DB",
    [2] = "NMI",
    [3] = "#BP",
    [4] = "#OF",
    [5] = "#BR",
    [6] = "#UD",
    [7] = "#NM",
    [8] = "#DF",
    [10] = "#TS",
    [11] = "#NP",
    [12] = "#SS",
    [13] = "#GP",
    [14] = "#PF",
    [16] = "#MF",
    [17] = "#AC",
    [18] = "#MC",
    [19] = "#XM",
    [20] = "#VE",
    [21] = "#CP",
    [128] = "int 0x80",
    [235] = "posted MSI",
    [236] = "local timer",
    [240] = "posted nested",
    [241] = "posted wakeup",
    [242] = "posted interrupt",
    [243] = "hypervisor callback",
    [244] = "deferred error",
    [246] = "IRQ work",
    [247] = "platform IPI",
    [248] = "reboot",
    [249] = "MCE threshold",
    [250] = "thermal",
    [251] = "call function single",
    [252] = "call function",
    [253] = "reschedule",
    [254] = "APIC error",
    [255] = "spurious",
};

/* Spelt as KVM's tracepoints and `perf kvm stat` spell them. */
static const char *const exit_names[] = {
    [0] = "EXCEPTION_NMI",
    [1] = "EXTERNAL_INTERRUPT",
    [2] = "TRIPLE_FAULT",
    [3] = "INIT_SIGNAL",
    [4] = "SIPI_SIGNAL",
    [5] = "IO_SMI",
    [6] = "OTHER_SMI",
    [7] = "INTERRUPT_WINDOW",
    [8] = "NMI_WINDOW",
    [9] = "TASK_SWITCH",
    [10] = "CPUID",
    [11] = "GETSEC",
    [12] = "HLT",
    [13] = "INVD",
    [14] = "INVLPG",
    [15] = "RDPMC",
    [16] = "RDTSC",
    [17] = "RSM",
    [18] = "VMCALL",
    [19] = "VMCLEAR",
    [20] = "VMLAUNCH",
    [21] = "VMPTRLD",
    [22] = "VMPTRST",
    [23] = "VMREAD",
    [24] = "VMRESUME",
    [25] = "VMWRITE",
    [26] = "VMOFF",
    [27] = "VMON",
    [28] = "CR_ACCESS",
    [29] = "DR_ACCESS",
    [30] = "IO_INSTRUCTION",
    [31] = "MSR_READ",
    [32] = "MSR_WRITE",
    [33] = "INVALID_STATE",
    [34] = "MSR_LOAD_FAIL",
    [36] = "MWAIT_INSTRUCTION",
    [37] = "MONITOR_TRAP_FLAG",
    [39] = "MONITOR_INSTRUCTION",
    [40] = "PAUSE_INSTRUCTION",
    [41] = "MCE_DURING_VMENTRY",
    [43] = "TPR_BELOW_THRESHOLD",
    [44] = "APIC_ACCESS",
    [45] = "EOI_INDUCED",
    [46] = "GDTR_IDTR",
    [47] = "LDTR_TR",
    [48] = "EPT_VIOLATION",
    [49] = "EPT_MISCONFIG",
    [50] = "INVEPT",
    [51] = "RDTSCP",
    [52] = "PREEMPTION_TIMER",
    [53] = "INVVPID",
    [54] = "WBINVD",
    [55] = "XSETBV",
    [56] = "APIC_WRITE",
    [57] = "RDRAND",
    [58] = "INVPCID",
    [59] = "VMFUNC",
    [60] = "ENCLS",
    [61] = "RDSEED",
    [62] = "PML_FULL",
    [63] = "XSAVES",
    [64] = "XRSTORS",
    [65] = "PCONFIG",
    [66] = "SPP_EVENT",
    [67] = "UMWAIT",
    [68] = "TPAUSE",
    [69] = "LOADIWKEY",
    [70] = "ENCLV",
    [72] = "ENQCMD_PASID",
    [73] = "ENQCMDS_PASID",
    [74] = "BUS_LOCK",
    [75] = "NOTIFY",
    [76] = "SEAMCALL",
    [77] = "TDCALL",
};

const char *interrupt_name(const struct trace_event *event)
{
    if (event->interrupt_class != INTERRUPT_ORDINARY)
        return event->interrupt_class == INTERRUPT_USER ? "user interrupt" : "SMI";
    return event->has_vector ? vector_names[event->vector] : NULL;
}

const char *vm_exit_name(const struct trace_event *event)
{
    u64 reason = basic_exit_reason(event);
    return event->has_exit_reason && reason < ARRAY_SIZE(exit_names) ? exit_names[reason] : NULL;
}

void put_interval_name(struct buffer *out, const struct trace_interval *interval)
{
    const struct trace_event *event = interval->begin->trace_event;
    if (interval->kind == INTERVAL_INTERRUPTS_OFF)
        put_text(out, "interrupts off");
    else if (interval->kind == INTERVAL_INTERRUPT && interrupt_name(event))
        put_text(out, interrupt_name(event));
    else if (interval->kind == INTERVAL_INTERRUPT)
        put_format(out, "vector %u", event->vector);
    else if (vm_exit_name(event))
        put_format(out, "VM exit: %s", vm_exit_name(event));
    else if (event->has_exit_reason)
        put_format(out, "VM exit: reason %" PRIu64, basic_exit_reason(event));
    else
        put_text(out, "VM exit");
}
