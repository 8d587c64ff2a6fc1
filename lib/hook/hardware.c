#include "hook/hardware.h"

const pb_gpu *pb_gpu_on_card(const pb_gpus *gpus, const pb_card *card)
{
    PB_EACH (gpu, *gpus)
        if (gpu->has_driver && strcasecmp(gpu->address, card->address) == 0)
            return gpu;
    return NULL;
}

/* A VGA device counts as a compute GPU if the driver lists it, or another card of its model. */
static bool is_compute_card(const pb_gpus *gpus, const pb_cards *cards, const pb_card *card)
{
    if (gpus->count && gpus->items[0].vendor != card->vendor)
        return false;
    PB_EACH (other, *cards)
        if (card->is_vga && other->model == card->model && pb_gpu_on_card(gpus, other))
            return true;
    return !card->is_vga;
}

const pb_hardware *pb_node_hardware(pb_node *node)
{
    if (node->hardware)
        return node->hardware;
    const char *root = node->options->sysroot;
    pb_hardware *found = node->hardware = PB_POOL_NEW(node->pool, pb_hardware);
    pb_gpus_list(root, &found->gpus);
    PB_AUTO(pb_cards) cards = pb_cards_list(root);
    PB_EACH (card, cards)
        if (is_compute_card(&found->gpus, &cards, card))
            PB_PUSH(found->cards, *card);
    pb_rdma_ports_list(root, &found->ports);
    pb_pool_own(node->pool, found->gpus.items);
    pb_pool_own(node->pool, found->cards.items);
    pb_pool_own(node->pool, found->ports.items);
    return found;
}
