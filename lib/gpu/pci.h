/* The PCI bus as sysfs shows it: GPU cards, and the path from a device to the CPU. Paths are plain
 * values, and the caller releases a list of cards. */
#pragma once

#include "gpu/arch.h"

#define PB_PCI_DEVICES "sys/bus/pci/devices"

enum { PB_PCI_NVIDIA = 0x10de, PB_PCI_AMD = 0x1002, PB_PCI_INTEL = 0x8086, PB_PCI_DEPTH = 12 };

/* The addresses from the root port down to the device itself. */
typedef struct {
    char hops[PB_PCI_DEPTH][20];
    int count;
} pb_pci_path;

/* Follows a sysfs link to a device, or to something that belongs to one, and returns its path. */
pb_pci_path pb_pci_locate(const char *sysroot, const char *format, ...) PB_PRINTF(2);
bool pb_pci_share_a_switch(const pb_pci_path *a, const pb_pci_path *b);
bool pb_pci_share_a_card(const pb_pci_path *a, const pb_pci_path *b);

typedef struct {
    pb_vendor vendor;
    long model; /* its PCI id */
    char address[20];
    pb_pci_path pci;
    bool is_vga, is_bound; /* is_bound: to its vendor's driver */
} pb_card;

typedef PB_LIST(pb_card) pb_cards;

/* Lists the GPU cards, except those that are reserved for virtual machines. */
pb_cards pb_cards_list(const char *sysroot);
void pb_cards_release(pb_cards *cards);
