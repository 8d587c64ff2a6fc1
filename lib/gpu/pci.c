#include "gpu/pci.h"

#include "core/path.h"
#include "core/sysroot.h"

#include <limits.h>

static char *link_target(const char *root, const char *name)
{
    PB_AUTO_FREE char *path = pb_path_join(root, name);
    char target[PATH_MAX];
    ssize_t size = readlink(path, target, sizeof target);
    return size < 0 ? NULL : pb_copy_n(target, size);
}

static bool is_address(const char *name)
{
    return pb_only(name, PB_HEX ":.") && strchr(name, ':') && strchr(name, '.');
}

pb_pci_path pb_pci_locate(const char *root, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(name, format);
    PB_AUTO_FREE char *target = link_target(root, name);
    PB_AUTO(pb_strings) parts = pb_split(target ?: name, "/");
    pb_pci_path path = {0};
    PB_EACH (part, parts)
        if (is_address(*part) && path.count < PB_PCI_DEPTH)
            snprintf(path.hops[path.count++], sizeof *path.hops, "%s", *part);
    return path;
}

/* Below a root port there is one device, which is a switch if it leads to two. */
bool pb_pci_share_a_switch(const pb_pci_path *a, const pb_pci_path *b)
{
    return a->count > 2 && b->count > 2 && pb_equal(a->hops[0], b->hops[0]);
}

bool pb_pci_share_a_card(const pb_pci_path *a, const pb_pci_path *b)
{
    if (!a->count || !b->count)
        return false;
    const char *address = a->hops[a->count - 1];
    return strncmp(address, b->hops[b->count - 1], strcspn(address, ".") + 1) == 0;
}

static bool read_card(const char *root, const char *address, pb_card *card)
{
    enum { DISPLAY = 0x03, VGA = 0x0300, ACCELERATOR = 0x12 };
    long class = pb_sys_number(root, PB_PCI_DEVICES "/%s/class", address) >> 8, kind = class >> 8;
    if (kind != DISPLAY && kind != ACCELERATOR)
        return false;
    long id = pb_sys_number(root, PB_PCI_DEVICES "/%s/vendor", address);
    bool is_intel_card =
        id == PB_PCI_INTEL && kind == DISPLAY && !pb_equal(address, "0000:00:02.0");
    if (id != PB_PCI_AMD && id != PB_PCI_NVIDIA && !is_intel_card)
        return false;
    PB_AUTO_FREE char *link = pb_format(PB_PCI_DEVICES "/%s/driver", address);
    PB_AUTO_FREE char *target = link_target(root, link);
    const char *driver = target ? pb_path_name(target) : "";
    if (strstr(driver, "vfio") || pb_equal(driver, "pci-stub") || pb_equal(driver, "pciback") ||
        pb_equal(driver, "gim") ||
        (!*driver && pb_sys_has(root, PB_PCI_DEVICES "/%s/physfn", address)))
        return false;
    *card = (pb_card){id == PB_PCI_AMD      ? PB_VENDOR_AMD
                      : id == PB_PCI_NVIDIA ? PB_VENDOR_NVIDIA
                                            : PB_VENDOR_INTEL,
                      pb_sys_number(root, PB_PCI_DEVICES "/%s/device", address),
                      .pci = pb_pci_locate(root, PB_PCI_DEVICES "/%s", address),
                      .is_vga = class == VGA, .is_bound = *driver && !pb_equal(driver, "nouveau")};
    snprintf(card->address, sizeof card->address, "%s", address);
    return true;
}

pb_cards pb_cards_list(const char *root)
{
    PB_AUTO(pb_strings) addresses = pb_sys_list(root, PB_PCI_DEVICES);
    pb_strings_sort(&addresses);
    pb_cards cards = {0};
    pb_card card;
    PB_EACH (address, addresses)
        if (pb_ends_with(*address, ".0") && read_card(root, *address, &card))
            PB_PUSH(cards, card);
    return cards;
}

void pb_cards_release(pb_cards *cards)
{
    free(cards->items);
}
