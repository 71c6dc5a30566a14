/*
 * The guest's init. QEMU has no trace engine, so this plays its part: it writes records
 * into the driver's buffer through /dev/mem, makes the driver drain them, and prints what reaches
 * the perf ring. It follows the steps in /plan (see cases.py) and judges nothing itself.
 * Every line of its report starts with "@ ".
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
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
    HEX_LINE_BYTES = 256
};
enum {
    STEP_OPEN,
    STEP_FEED,
    STEP_FEED_PAUSED,
    STEP_CLOSE,
    STEP_PERF_RECORD
};

struct record {
    uint64_t tb1;     /* in the plan: the record's age in ticks */
    uint8_t body[48]; /* already big-endian */
    uint64_t tb2;     /* in the plan: bits to flip, which tears the record */
};

struct step {
    uint32_t kind;
    uint32_t size; /* of the payload */
    union {
        struct perf_event_attr attr;
        struct record records[BUFFER_RECORDS];
    };
};

struct rig {
    int memory;
    uint64_t buffer; /* kernel address of CPU 0's trace buffer */
    uint32_t pmu_type;
    int event;                         /* negative if the kernel refused it */
    struct perf_event_mmap_page *ring; /* with one page of data */
};

static _Noreturn void power_off(void)
{
    fflush(stdout);
    tcdrain(STDOUT_FILENO);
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
    struct rig rig = {.memory = open("/dev/mem", O_RDWR), .event = -1};
    need(rig.memory >= 0, "/dev/mem");
    char type[16];
    read_line(PMU "/type", type, sizeof type);
    rig.pmu_type = (uint32_t)strtoul(type, NULL, 10);
    rig.buffer = peek(&rig, symbol("trace_imc_mem") + peek(&rig, symbol("__per_cpu_offset")));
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

static void open_event(struct rig *rig, struct perf_event_attr *attr)
{
    uint64_t id = 0;
    attr->type = rig->pmu_type;
    rig->event = (int)syscall(SYS_perf_event_open, attr, 0, -1, -1, 0);
    int error = rig->event < 0 ? errno : 0;
    if (rig->event >= 0) {
        rig->ring = mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED,
                         rig->event, 0);
        need(rig->ring != MAP_FAILED, "mmap");
        need(ioctl(rig->event, PERF_EVENT_IOC_ID, &id) == 0, "event id");
    }
    printf("@ open %d %" PRIu64 "\n", error, id);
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

static uint64_t clock_ns(void)
{
    struct timespec now;
    need(clock_gettime(CLOCK_MONOTONIC_RAW, &now) == 0, "clock");
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void write_records(const struct rig *rig, struct step *step, uint64_t timebase)
{
    for (size_t i = 0; i < step->size / sizeof *step->records; i++) {
        struct record *record = &step->records[i];
        uint64_t written = timebase - record->tb1;
        record->tb1 = htobe64(written);
        record->tb2 = htobe64((written & TB2_MASK) ^ record->tb2);
    }
    /* The driver sees no records while the first word is zero, so that word goes in last. */
    const uint8_t *bytes = (const uint8_t *)step->records;
    const ssize_t word = sizeof(uint64_t), rest = step->size - word;
    off_t at = physical(rig->buffer);
    need(pwrite(rig->memory, bytes + word, rest, at + word) == rest, "/dev/mem");
    need(pwrite(rig->memory, bytes, word, at) == word, "/dev/mem");
}

static void feed(const struct rig *rig, struct step *step)
{
    usleep(50000); /* longer than any feed spans, so that feeds do not overlap in time */
    uint64_t before = clock_ns();
    uint64_t timebase = __ppc_get_timebase();
    write_records(rig, step, timebase);
    /*
     * Under perf, the drain is left to the exit. Otherwise it is asked for: a stock kernel that
     * oopses in a task switch can hang without a word.
     */
    if (rig->event >= 0) {
        need(ioctl(rig->event, PERF_EVENT_IOC_ENABLE, 0) == 0, "enable");
        need(ioctl(rig->event, PERF_EVENT_IOC_DISABLE, 0) == 0, "disable");
    }
    printf("@ feed %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", timebase, before, clock_ns());
}

static void feed_event(const struct rig *rig, struct step *step)
{
    unsigned long paused = step->kind == STEP_FEED_PAUSED;
    need(ioctl(rig->event, PERF_EVENT_IOC_PAUSE_OUTPUT, paused) == 0, "pause");
    feed(rig, step);
    print_ring(rig->ring);
}

/* perf's workload is this program again, which finds its step in a file. */
static void perf_record(const struct step *step)
{
    FILE *file = fopen("/step", "wb");
    need(file && fwrite(step, sizeof *step, 1, file) == 1 && fclose(file) == 0, "/step");
    printf("@ perf\n");
    pid_t child = fork();
    if (child == 0) {
        execl("/perf", "perf", "record", "-R", "-e", "trace_imc/trace_cycles/GH", "/init", NULL);
        need(false, "/perf");
    }
    need(child > 0 && waitpid(child, NULL, 0) == child, "perf");

    int data = open("/perf.data", O_RDONLY);
    size_t size = (size_t)lseek(data, 0, SEEK_END);
    const uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, data, 0);
    need(bytes != MAP_FAILED, "/perf.data");
    print_hex("file", bytes, size, 0, size);
}

static void close_event(const struct rig *rig)
{
    struct {
        uint64_t value, id, lost;
    } counts;
    need(read(rig->event, &counts, sizeof counts) == sizeof counts, "read");
    printf("@ close %" PRIu64 "\n", counts.lost);
    munmap(rig->ring, 2 * (size_t)getpagesize());
    close(rig->event);
}

static bool read_step(FILE *plan, struct step *step)
{
    if (fread(step, sizeof step->kind + sizeof step->size, 1, plan) != 1)
        return false;
    need(step->size <= sizeof step->records &&
             fread(step->records, 1, step->size, plan) == step->size,
         "/plan");
    return true;
}

static void follow_plan(struct rig *rig)
{
    FILE *plan = fopen("/plan", "rb");
    need(plan != NULL, "/plan");
    for (struct step step; read_step(plan, &step);) {
        if (step.kind == STEP_PERF_RECORD)
            perf_record(&step);
        else if (step.kind == STEP_OPEN)
            open_event(rig, &step.attr);
        else if (rig->event >= 0 && step.kind == STEP_CLOSE)
            close_event(rig);
        else if (rig->event >= 0)
            feed_event(rig, &step);
        tcdrain(STDOUT_FILENO); /* the next step may crash a stock kernel */
    }
    fclose(plan);
}

static void be_workload(void)
{
    struct rig rig = find_driver();
    struct step step;
    FILE *file = fopen("/step", "rb");
    need(file && read_step(file, &step), "/step");
    fclose(file);
    feed(&rig, &step);
}

int main(void)
{
    if (!getenv("trace_imc_mem")) {
        fprintf(stderr, "This program is only for the guest of kernel/test-qemu.\n");
        return 2;
    }
    if (getpid() != 1) {
        be_workload();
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
