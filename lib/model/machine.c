#include "model/machine.h"

#include <elf.h>

#define UPPER_HALF BIT(63)
/* Modules lie just under the usual split of 3 GB. */
#define TOP_GIGABYTE 0xbf000000

const struct machine *machine_for(u16 elf_machine)
{
    static const struct {
        u16 number;
        struct machine machine;
    } machines[] = {
        {EM_X86_64, {2, 5, 7, 130, 64, 4096, UPPER_HALF}},
        {EM_386, {2, 5, 7, 130, 64, 4096, TOP_GIGABYTE}},
        {EM_AARCH64, {4, 4, 4, 0, 64, 4096, UPPER_HALF}},
        {EM_ARM, {2, 4, 4, 0, 64, 4096, TOP_GIGABYTE}},
        {EM_PPC64, {4, 4, 4, 0, 128, 65536, UPPER_HALF, .chain_has_link_register = true}},
        {EM_PPC, {4, 4, 4, 0, 32, 4096, TOP_GIGABYTE, .chain_has_link_register = true}},
        {EM_RISCV, {2, 4, 4, 0, 64, 4096, UPPER_HALF}},
        /* Its kernel has an address space of its own. */
        {EM_S390, {2, 6, 6, 0, 256, 4096, 0}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
        if (machines[i].number == elf_machine)
            return &machines[i].machine;
    return &machines[0].machine;
}
