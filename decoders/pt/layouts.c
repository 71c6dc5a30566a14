#include "decoders/pt/layouts.h"

/* clang-format off */
#define NUMBER(name, low, width) {name, FROM_PAYLOAD, low, width}
#define HEX(name, low, width) {name, FROM_PAYLOAD, low, width, true}
#define HEADER(name, low, width) {name, FROM_HEADER, low, width}
#define OWNS_FUP HEADER("fup", 7, 1)

const struct packet_layout packet_layouts[PACKET_KINDS] = {
    [PACKET_BAD]       = {"bad"},
    [PACKET_PAD]       = {"pad"},
    [PACKET_TNT_8]     = {"tnt.8"},
    [PACKET_TNT_64]    = {"tnt.64"},
    [PACKET_TIP]       = {"tip"},
    [PACKET_TIP_PGE]   = {"tip.pge"},
    [PACKET_TIP_PGD]   = {"tip.pgd"},
    [PACKET_FUP]       = {"fup"},
    [PACKET_CYC]       = {"cyc", {NUMBER("cycles", 0, 64)}},
    [PACKET_TSC]       = {"tsc", {HEX("tsc", 0, 56)}},
    [PACKET_MTC]       = {"mtc", {HEX("ctc", 0, 8)}},
    [PACKET_TMA]       = {"tma", {HEX("ctc", 0, 16), HEX("fast_counter", 24, 9)}},
    [PACKET_CBR]       = {"cbr", {NUMBER("ratio", 0, 8)}},
    [PACKET_MODE_EXEC] = {"mode.exec", {NUMBER("cs_l", 0, 1), NUMBER("cs_d", 1, 1),
                                        NUMBER("if", 2, 1)}},
    [PACKET_MODE_TSX]  = {"mode.tsx", {NUMBER("in_tx", 0, 1), NUMBER("abort", 1, 1)}},
    [PACKET_TRIG]      = {"trig", {OWNS_FUP, HEADER("multiple", 5, 1), HEX("triggers", 0, 8),
                                   NUMBER("instructions", 8, 16)}},
    [PACKET_PSB]       = {"psb"},
    [PACKET_PSBEND]    = {"psbend"},
    [PACKET_OVF]       = {"ovf"},
    [PACKET_STOP]      = {"stop"},
    [PACKET_PIP]       = {"pip", {{"cr3", FROM_PAYLOAD, 1, 47, true, 5}, NUMBER("non_root", 0, 1)}},
    [PACKET_VMCS]      = {"vmcs", {{"vmcs", FROM_PAYLOAD, 0, 40, true, 12}}},
    [PACKET_MNT]       = {"mnt", {HEX("payload", 0, 64)}},
    [PACKET_PTW]       = {"ptw", {OWNS_FUP, HEX("payload", 0, 64)}},
    [PACKET_EXSTOP]    = {"exstop", {OWNS_FUP}},
    [PACKET_MWAIT]     = {"mwait", {HEX("hints", 0, 32), HEX("extensions", 32, 32)}},
    [PACKET_PWRE]      = {"pwre", {NUMBER("state", 12, 4), NUMBER("sub_state", 8, 4),
                                   NUMBER("hardware", 7, 1)}},
    [PACKET_PWRX]      = {"pwrx", {NUMBER("last_state", 4, 4), NUMBER("deepest_state", 0, 4),
                                   HEX("wake_reason", 8, 4)}},
    [PACKET_BBP]       = {"bbp", {HEADER("type", 0, 5), HEADER("short_items", 7, 1)}},
    [PACKET_BIP]       = {"bip", {HEADER("id", 3, 5), HEX("payload", 0, 64)}},
    [PACKET_BEP]       = {"bep", {OWNS_FUP}},
    [PACKET_CFE]       = {"cfe", {OWNS_FUP, HEADER("type", 0, 5), NUMBER("vector", 0, 8)}},
    [PACKET_EVD]       = {"evd", {HEADER("type", 0, 6), HEX("payload", 0, 64)}},
    [PACKET_CUT]       = {"cut"},
};
/* clang-format on */
