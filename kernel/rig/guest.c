/*
 * The guest's init. QEMU has no trace engine, so this plays its part: it writes records
 * into the driver's buffer through /dev/mem, makes the driver drain them, and prints what reaches
 * the perf ring. It follows the steps in /plan (see plan.py) and judges nothing itself.
 * Every line of its report starts with "@ ".
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/platform/ppc.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define PMU "/sys/bus/event_source/devices/trace_imc"
#define TB2_MASK ((UINT64_C(1) << 42) - 1)

enum {
    BUFFER_RECORDS = 4096,
    HEX_LINE_BYTES = 256,
    MAX_PERF_WORDS = 16
};

/* A case runs from STEP_OPEN or STEP_PERF_RECORD to STEP_END. Some steps take an argument. */
enum {
    STEP_OPEN,        /* pages of the ring */
    STEP_PERF_RECORD, /* the case's other steps are perf's workload */
    STEP_WRITE,       /* the first slot */
    STEP_ENABLE,
    STEP_DISABLE,
    STEP_PAUSE, /* or resume, if 0 */
    STEP_SET_PERIOD,
    STEP_SET_THREADS, /* how many the kernel is to believe that a core has */
    STEP_AWAIT_TICK,
    STEP_SLEEP,    /* milliseconds */
    STEP_MAP_CODE, /* how often */
    STEP_REPORT,
    STEP_END
};

struct record {
    uint64_t tb1;
    uint8_t body[48];
    uint64_t tb2;
};

struct planned_record {
    int64_t age;             /* in ticks */
    uint64_t fixed_timebase; /* if not 0, in place of the age */
    uint8_t body[48];        /* already big-endian */
    uint64_t tear;           /* bits to flip in tb2 */
};

struct step {
    struct {
        uint32_t kind, argument, payload_size;
    } head;
    union {
        struct perf_event_attr attr;
        char perf_options[256];
        struct planned_record records[BUFFER_RECORDS];
    };
};

struct rig {
    FILE *plan;
    int memory;
    uint64_t buffer;           /* kernel address of CPU 0's trace buffer */
    uint64_t threads_per_core; /* kernel address of that variable */
    uint32_t pmu_type;
    int event;                         /* negative under perf, or if the kernel refused it */
    struct perf_event_mmap_page *ring; /* NULL without an event */
    uint64_t fed_timebase, fed_clock;  /* of the last STEP_WRITE */
};

static void flush_console(void)
{
    fflush(stdout);
    tcdrain(STDOUT_FILENO);
}

static _Noreturn void power_off(void)
{
    flush_console();
    reboot(RB_POWER_OFF);
    exit(1);
}

static void need(bool ok, const char *what)
{
    if (ok)
        return;
    printf("@ fatal %s: %s\n", what, strerror(errno));
    power_off();
}

/* The kernel maps all memory at 0xc000000000000000. */
static off_t physical(uint64_t address)
{
    return (off_t)(address << 4 >> 4);
}

/* Kernel parameters that the kernel does not know become init's environment. */
static uint64_t symbol(const char *name)
{
    const char *value = getenv(name);
    need(value != NULL, name);
    return strtoull(value, NULL, 16);
}

static uint64_t peek(const struct rig *rig, uint64_t address)
{
    uint64_t value;
    need(pread(rig->memory, &value, sizeof value, physical(address)) == sizeof value, "/dev/mem");
    return value;
}

static void poke(const struct rig *rig, uint64_t address, const void *bytes, size_t size)
{
    need(pwrite(rig->memory, bytes, size, physical(address)) == (ssize_t)size, "/dev/mem");
}

static void read_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "r");
    need(file && fgets(line, size, file), path);
    fclose(file);
    line[strcspn(line, "\n")] = '\0';
}

static void print_caps(void)
{
    DIR *caps = opendir(PMU "/caps");
    if (!caps)
        return;
    for (const struct dirent *entry; (entry = readdir(caps));) {
        char path[512], value[64];
        if (entry->d_name[0] == '.')
            continue;
        snprintf(path, sizeof path, PMU "/caps/%s", entry->d_name);
        read_line(path, value, sizeof value);
        printf("@ cap %s %s\n", entry->d_name, value);
    }
    closedir(caps);
}

static struct rig find_driver(void)
{
    struct rig rig = {fopen("/plan", "rb"), open("/dev/mem", O_RDWR), .event = -1};
    need(rig.plan != NULL, "/plan");
    need(rig.memory >= 0, "/dev/mem");
    char type[16];
    read_line(PMU "/type", type, sizeof type);
    rig.pmu_type = (uint32_t)strtoul(type, NULL, 10);
    rig.buffer = peek(&rig, symbol("trace_imc_mem") + peek(&rig, symbol("__per_cpu_offset")));
    rig.threads_per_core = symbol("threads_per_core");
    return rig;
}

static void print_machine(const struct rig *rig)
{
    struct utsname system;
    unsigned long pvr;
    need(uname(&system) == 0, "uname");
    __asm__("mfpvr %0" : "=r"(pvr));
    printf("@ machine %s %s %lu %" PRIu32 "\n", system.release, system.machine, pvr, rig->pmu_type);
    print_caps();
}

static void open_event(struct rig *rig, struct perf_event_attr *attr, size_t pages)
{
    uint64_t id = 0;
    attr->type = rig->pmu_type;
    rig->event = (int)syscall(SYS_perf_event_open, attr, 0, -1, -1, 0);
    int error = rig->event < 0 ? errno : 0;
    if (rig->event >= 0) {
        rig->ring = mmap(NULL, (1 + pages) * (size_t)getpagesize(), PROT_READ | PROT_WRITE,
                         MAP_SHARED, rig->event, 0);
        need(rig->ring != MAP_FAILED, "mmap");
        need(ioctl(rig->event, PERF_EVENT_IOC_ID, &id) == 0, "event id");
    }
    printf("@ open %d %" PRIu64 "\n", error, id);
    flush_console(); /* the next steps may crash a stock kernel */
}

/* Prints positions [at, end) of a circular buffer. */
static void print_hex(const char *label, const uint8_t *data, size_t size, size_t at, size_t end)
{
    while (at < end) {
        printf("@ %s ", label);
        for (int i = 0; i < HEX_LINE_BYTES && at < end; i++, at++)
            printf("%02x", data[at % size]);
        printf("\n");
    }
}

static void print_ring(struct perf_event_mmap_page *ring)
{
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    print_hex("ring", (uint8_t *)ring + ring->data_offset, ring->data_size, ring->data_tail, head);
    __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    need(clock_gettime(clock, &now) == 0, "clock");
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static struct record stamp(const struct planned_record *planned, uint64_t now)
{
    uint64_t written =
        planned->fixed_timebase ? planned->fixed_timebase : now - (uint64_t)planned->age;
    struct record record = {htobe64(written), .tb2 = htobe64((written & TB2_MASK) ^ planned->tear)};
    memcpy(record.body, planned->body, sizeof record.body);
    return record;
}

static void write_records(struct rig *rig, const struct step *step)
{
    rig->fed_clock = clock_ns(CLOCK_MONOTONIC_RAW);
    rig->fed_timebase = __ppc_get_timebase();
    /*
     * A drain stops at a missing record, so written backwards they appear all at once, and a tick
     * cannot divide them. Not if they wrap: one in slot 0 would be drained before older ones.
     */
    size_t count = step->head.payload_size / sizeof *step->records;
    bool wraps = step->head.argument + count > BUFFER_RECORDS;
    for (size_t written = 0; written < count; written++) {
        size_t i = wraps ? written : count - 1 - written;
        struct record record = stamp(&step->records[i], rig->fed_timebase);
        size_t slot = (step->head.argument + i) % BUFFER_RECORDS;
        poke(rig, rig->buffer + slot * sizeof record, &record, sizeof record);
    }
}

/* So that no case sees what a faulty driver left of another. */
static void clear_buffer(const struct rig *rig)
{
    static const struct record empty[BUFFER_RECORDS];
    poke(rig, rig->buffer, empty, sizeof empty);
}

/* Spins, since sleeping would schedule the event out. The coarse clock moves on each tick. */
static void await_tick(void)
{
    /* The second change shows that a whole tick has passed, however late the first was. */
    for (int i = 0; i < 2; i++) {
        uint64_t start = clock_ns(CLOCK_MONOTONIC_COARSE);
        while (clock_ns(CLOCK_MONOTONIC_COARSE) == start)
            continue;
    }
}

/* Each time, perf gets a PERF_RECORD_MMAP2 with the present time. */
static void map_code(uint32_t times)
{
    for (uint32_t i = 0; i < times; i++) {
        void *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        need(page != MAP_FAILED && munmap(page, 1) == 0, "mmap");
    }
}

static void report_feed(const struct rig *rig)
{
    printf("@ feed %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", rig->fed_timebase, rig->fed_clock,
           clock_ns(CLOCK_MONOTONIC_RAW));
    if (rig->ring)
        print_ring(rig->ring);
}

static void control(const struct rig *rig, unsigned long request, uintptr_t argument)
{
    need(ioctl(rig->event, request, argument) == 0, "ioctl");
}

static void take_step(struct rig *rig, const struct step *step)
{
    const uint64_t period = 2000;
    switch (step->head.kind) {
    case STEP_WRITE:
        write_records(rig, step);
        break;
    case STEP_ENABLE:
        control(rig, PERF_EVENT_IOC_ENABLE, 0);
        break;
    case STEP_DISABLE:
        control(rig, PERF_EVENT_IOC_DISABLE, 0);
        break;
    case STEP_PAUSE:
        control(rig, PERF_EVENT_IOC_PAUSE_OUTPUT, step->head.argument);
        break;
    case STEP_SET_PERIOD:
        control(rig, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period);
        break;
    case STEP_SET_THREADS:
        poke(rig, rig->threads_per_core, &step->head.argument, sizeof step->head.argument);
        break;
    case STEP_AWAIT_TICK:
        await_tick();
        break;
    case STEP_SLEEP:
        usleep(1000 * step->head.argument);
        break;
    case STEP_MAP_CODE:
        map_code(step->head.argument);
        break;
    case STEP_REPORT:
        report_feed(rig);
        break;
    default:
        need(false, "an unknown step");
    }
}

static bool read_step(FILE *plan, struct step *step)
{
    if (fread(&step->head, sizeof step->head, 1, plan) != 1)
        return false;
    size_t size = step->head.payload_size;
    need(size <= sizeof step->records && fread(step->records, 1, size, plan) == size, "/plan");
    return true;
}

static void finish_case(struct rig *rig)
{
    for (struct step step; read_step(rig->plan, &step) && step.head.kind != STEP_END;)
        take_step(rig, &step);
}

static void skip_case(const struct rig *rig)
{
    for (struct step step; read_step(rig->plan, &step) && step.head.kind != STEP_END;)
        continue;
}

static void close_event(struct rig *rig)
{
    struct {
        uint64_t value, id, lost;
    } counts;
    need(read(rig->event, &counts, sizeof counts) == sizeof counts, "read");
    printf("@ close %" PRIu64 "\n", counts.lost);
    munmap(rig->ring, rig->ring->data_offset + rig->ring->data_size);
    close(rig->event);
    rig->ring = NULL;
}

static void record_with_own_event(struct rig *rig, struct step *first)
{
    open_event(rig, &first->attr, first->head.argument);
    if (rig->event < 0) {
        skip_case(rig);
        return;
    }
    finish_case(rig);
    close_event(rig);
}

/* perf's workload is this program again, which is told where in the plan to go on. */
static _Noreturn void exec_perf(char *options, long plan_offset)
{
    char offset[24], *words[MAX_PERF_WORDS + 3] = {"perf", "record"};
    size_t count = 2;
    for (char *word; count < MAX_PERF_WORDS && (word = strsep(&options, " "));)
        words[count++] = word;
    snprintf(offset, sizeof offset, "%ld", plan_offset);
    words[count++] = "/init";
    words[count] = offset;
    execv("/perf", words);
    need(false, "/perf");
    exit(1);
}

static void record_with_perf(const struct rig *rig, struct step *first)
{
    printf("@ perf\n");
    flush_console();
    long plan_offset = ftell(rig->plan);
    pid_t child = fork();
    if (child == 0)
        exec_perf(first->perf_options, plan_offset);
    need(child > 0 && waitpid(child, NULL, 0) == child, "perf");
    skip_case(rig);

    int data = open("/perf.data", O_RDONLY);
    size_t size = (size_t)lseek(data, 0, SEEK_END);
    const uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, data, 0);
    need(bytes != MAP_FAILED, "/perf.data");
    print_hex("file", bytes, size, 0, size);
}

static void follow_plan(struct rig *rig)
{
    for (struct step first; read_step(rig->plan, &first); flush_console()) {
        clear_buffer(rig);
        if (first.head.kind == STEP_PERF_RECORD)
            record_with_perf(rig, &first);
        else
            record_with_own_event(rig, &first);
    }
}

/*
 * A task switch drains the buffer and restarts the engine, so only the plan may cause one: no other
 * task may preempt this one, and it must not wait for the console.
 */
static void keep_the_cpu(void)
{
    static char output[1 << 20];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    const struct sched_param lowest = {.sched_priority = 1};
    need(sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &lowest) == 0, "SCHED_FIFO");
}

static void be_workload(const char *plan_offset)
{
    struct rig rig = find_driver();
    need(fseek(rig.plan, strtol(plan_offset, NULL, 10), SEEK_SET) == 0, "/plan");
    finish_case(&rig);
}

int main(int argc, char **argv)
{
    if (!getenv("trace_imc_mem")) {
        fprintf(stderr, "This program is only for the guest of kernel/test-qemu.\n");
        return 2;
    }
    keep_the_cpu();
    if (getpid() != 1) {
        be_workload(argv[argc - 1]);
        return 0;
    }
    need(mount("proc", "/proc", "proc", 0, NULL) == 0, "/proc");
    need(mount("sysfs", "/sys", "sysfs", 0, NULL) == 0, "/sys");
    need(mount("devtmpfs", "/dev", "devtmpfs", 0, NULL) == 0, "/dev");
    struct rig rig = find_driver();
    print_machine(&rig);
    sleep(2); /* the records are dated a second back, which must be after boot */
    follow_plan(&rig);
    printf("@ end\n");
    power_off();
}
