/*
 * libipt's packet decoder over a raw trace. `pt_peer count FILE` is the bare loop that bench/pt.py
 * measures; `pt_peer list FILE` prints each packet's offset, name and values, for the tests.
 */
#include <fcntl.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* libipt before 2.1 has to be told how long the CFE and EVD packets are. */
static int skip_event_packet(struct pt_packet_unknown *unknown, const struct pt_config *config,
                             const uint8_t *at, void *context)
{
    (void)unknown, (void)context;
    if (config->end - at < 2 || at[0] != 0x02)
        return -pte_bad_opc;
    return at[1] == 0x13 ? 4 : at[1] == 0x53 ? 11 : -pte_bad_opc;
}

static void show(const char *name, uint64_t first, uint64_t second)
{
    printf("%s %" PRIu64 " %" PRIu64 "\n", name, first, second);
}

static void list_packet(const struct pt_packet *packet)
{
    static const char *const names[] = {
        [ppt_pad] = "pad",     [ppt_psb] = "psb",         [ppt_psbend] = "psbend",
        [ppt_ovf] = "ovf",     [ppt_stop] = "stop",       [ppt_fup] = "fup",
        [ppt_tip] = "tip",     [ppt_tip_pge] = "tip.pge", [ppt_tip_pgd] = "tip.pgd",
        [ppt_tnt_8] = "tnt.8", [ppt_tnt_64] = "tnt.64",
    };
    const __typeof__(packet->payload) *is = &packet->payload;
    switch (packet->type) {
    case ppt_fup:
    case ppt_tip:
    case ppt_tip_pge:
    case ppt_tip_pgd:
        show(names[packet->type], is->ip.ipc, is->ip.ip);
        break;
    case ppt_tnt_8:
    case ppt_tnt_64:
        show(names[packet->type], is->tnt.bit_size, is->tnt.payload);
        break;
    case ppt_mode:
        if (is->mode.leaf == pt_mol_exec)
            show("mode.exec", is->mode.bits.exec.csl, is->mode.bits.exec.csd);
        else
            show("mode.tsx", is->mode.bits.tsx.intx, is->mode.bits.tsx.abrt);
        break;
    case ppt_pip:
        show("pip", is->pip.cr3, is->pip.nr);
        break;
    case ppt_vmcs:
        show("vmcs", is->vmcs.base, 0);
        break;
    case ppt_tsc:
        show("tsc", is->tsc.tsc, 0);
        break;
    case ppt_tma:
        show("tma", is->tma.ctc, is->tma.fc);
        break;
    case ppt_mtc:
        show("mtc", is->mtc.ctc, 0);
        break;
    case ppt_cyc:
        show("cyc", is->cyc.value, 0);
        break;
    case ppt_cbr:
        show("cbr", is->cbr.ratio, 0);
        break;
    case ppt_mnt:
        show("mnt", is->mnt.payload, 0);
        break;
    case ppt_ptw:
        show("ptw", is->ptw.ip, is->ptw.payload);
        break;
    case ppt_exstop:
        show("exstop", is->exstop.ip, 0);
        break;
    case ppt_mwait:
        show("mwait", is->mwait.hints, is->mwait.ext);
        break;
    case ppt_pwre:
        show("pwre", is->pwre.state, is->pwre.sub_state);
        break;
    case ppt_pwrx:
        show("pwrx", is->pwrx.last, is->pwrx.deepest);
        break;
    default:
        show(packet->type < sizeof names / sizeof *names && names[packet->type]
                 ? names[packet->type]
                 : "other",
             0, 0);
    }
}

int main(int argc, char **argv)
{
    struct stat status;
    int fd = argc == 3 ? open(argv[2], O_RDONLY) : -1;
    if (fd < 0 || fstat(fd, &status))
        return 2;
    struct pt_config config;
    pt_config_init(&config);
    config.begin = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (config.begin == MAP_FAILED)
        return 2;
    config.end = config.begin + status.st_size;
    config.decode.callback = skip_event_packet;
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
    if (!decoder || pt_pkt_sync_forward(decoder) < 0)
        return 1;

    struct pt_packet packet;
    uint64_t count = 0, offset = 0;
    int size, lists = !strcmp(argv[1], "list");
    pt_pkt_get_offset(decoder, &offset);
    for (; (size = pt_pkt_next(decoder, &packet, sizeof packet)) > 0; count++) {
        if (!lists)
            continue;
        printf("%" PRIu64 " ", offset);
        list_packet(&packet);
        offset += (uint64_t)size;
    }
    if (!lists)
        printf("%" PRIu64 " packets\n", count);
    pt_pkt_free_decoder(decoder);
    return size != -pte_eos;
}
