/*
 * libipt over a raw trace, as a peer for bench/pt.py and an oracle for the tests.
 *
 *   pt_peer count FILE             the bare packet loop
 *   pt_peer list FILE              each packet's offset, name and values
 *   pt_peer rewrite FILE OUT       a copy that libipt 2.0 can follow in spite of Event Trace
 *   pt_peer walk FILE CODE...      the bare block loop; CODE is PATH OFFSET SIZE ADDRESS
 *   pt_peer blocks FILE CODE...    each block's start and length, and the events that divert the
 * flow
 */
#include <fcntl.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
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

static int read_packets(const struct pt_config *config, bool lists)
{
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(config);
    if (!decoder || pt_pkt_sync_forward(decoder) < 0)
        return -pte_nosync;
    struct pt_packet packet;
    uint64_t count = 0, offset = 0;
    int size;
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
    return size;
}

/*
 * CFE and EVD packets become PADs. A FUP that only locates a CFE or a MODE.Exec must stay, for the
 * IP compression, so its owner becomes an EXSTOP, whose FUP libipt knows to be no branch.
 */
static int rewrite(const struct pt_config *config, const char *path)
{
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(config);
    if (!decoder || pt_pkt_sync_set(decoder, 0) < 0)
        return -pte_nosync;
    struct pt_packet packet;
    uint8_t *owner = NULL;
    bool in_psb_group = false;
    int size;
    for (uint8_t *at = config->begin; (size = pt_pkt_next(decoder, &packet, sizeof packet)) > 0;
         at += size) {
        if (packet.type == ppt_psb || packet.type == ppt_psbend)
            in_psb_group = packet.type == ppt_psb;
        if (packet.type == ppt_pad || packet.type == ppt_mtc || packet.type == ppt_cyc)
            continue;
        if (packet.type == ppt_fup && owner) {
            owner[0] = 0x02;
            owner[1] = 0xe2;
        }
        bool is_cfe = at[0] == 0x02 && at[1] == 0x13, is_evd = at[0] == 0x02 && at[1] == 0x53;
        bool is_exec = packet.type == ppt_mode && packet.payload.mode.leaf == pt_mol_exec;
        owner = (is_cfe && (at[2] & 0x80)) || (is_exec && !in_psb_group) ? at : NULL;
        if (is_cfe || is_evd)
            memset(at, 0, (size_t)size);
    }
    pt_pkt_free_decoder(decoder);
    FILE *out = fopen(path, "wb");
    if (!out)
        return -pte_bad_file;
    size_t written = fwrite(config->begin, (size_t)(config->end - config->begin), 1, out);
    return fclose(out) || !written ? -pte_bad_file : size;
}

static void list_event(const struct pt_event *event)
{
    if (event->type == ptev_async_branch)
        show("async", event->variant.async_branch.from, event->variant.async_branch.to);
    else if (event->type == ptev_async_disabled)
        show("async_disabled", event->variant.async_disabled.at, 0);
    else if (event->type == ptev_disabled)
        show("disabled", 0, 0);
    else if (event->type == ptev_overflow)
        show("overflow", 0, 0);
}

/* The section cache keeps code mapped, and so keeps the blocks that libipt has found in it. */
static int add_code(struct pt_image *image, struct pt_image_section_cache *sections, char **words)
{
    int section = pt_iscache_add_file(sections, words[0], strtoull(words[1], NULL, 0),
                                      strtoull(words[2], NULL, 0), strtoull(words[3], NULL, 0));
    return section < 0 ? section : pt_image_add_cached(image, sections, section, NULL);
}

static int read_blocks(const struct pt_config *config, bool lists, char **code, int words)
{
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
    struct pt_image_section_cache *sections = pt_iscache_alloc(NULL);
    int status = decoder && sections ? pt_iscache_set_limit(sections, UINT64_MAX) : -pte_nomem;
    for (int i = 0; status >= 0 && i + 4 <= words; i += 4)
        status = add_code(pt_blk_get_image(decoder), sections, code + i);
    if (status >= 0)
        status = pt_blk_sync_forward(decoder);
    uint64_t count = 0;
    while (status >= 0) {
        if (status & pts_event_pending) {
            struct pt_event event;
            status = pt_blk_event(decoder, &event, sizeof event);
            if (lists && status >= 0)
                list_event(&event);
            continue;
        }
        struct pt_block block;
        block.ninsn = 0;
        status = pt_blk_next(decoder, &block, sizeof block);
        count += block.ninsn > 0;
        if (lists && block.ninsn)
            show(block.speculative ? "speculative" : "block", block.ip, block.ninsn);
    }
    if (!lists)
        printf("%" PRIu64 " blocks\n", count);
    pt_blk_free_decoder(decoder);
    pt_iscache_free(sections);
    return status;
}

static int run(const struct pt_config *config, const char *mode, char **rest, int count)
{
    if (!strcmp(mode, "count") || !strcmp(mode, "list"))
        return read_packets(config, !strcmp(mode, "list"));
    if (!strcmp(mode, "walk") || !strcmp(mode, "blocks"))
        return read_blocks(config, !strcmp(mode, "blocks"), rest, count);
    return !strcmp(mode, "rewrite") && count == 1 ? rewrite(config, rest[0]) : -pte_invalid;
}

int main(int argc, char **argv)
{
    struct stat file;
    int fd = argc >= 3 ? open(argv[2], O_RDONLY) : -1;
    if (fd < 0 || fstat(fd, &file))
        return 2;
    struct pt_config config;
    pt_config_init(&config);
    config.begin = mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    if (config.begin == MAP_FAILED)
        return 2;
    config.end = config.begin + file.st_size;
    config.decode.callback = skip_event_packet;
    /* Some CPUs put a FUP in the PSB group before a TIP.PGE, although tracing is still off. */
    config.errata.bdm70 = 1;
    int status = run(&config, argv[1], argv + 3, argc - 3);
    if (status == -pte_eos)
        return 0;
    (void)fprintf(stderr, "%s\n", pt_errstr(pt_errcode(status)));
    return 1;
}
