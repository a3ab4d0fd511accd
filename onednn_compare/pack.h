/* Fills a layout that oneDNN asks for but cannot fill itself. It has no reorder for 4-bit weights,
 * and without BF16 arithmetic its BF16 reorder takes many seconds for a large matrix. */
#pragma once

#include "onednn_compare/view.h"

bool onednn_packs_by_hand(const onednn_context *context, const onednn_view *weights);

/* `weights` is k by n over dense channels; if 4-bit, both are even. `packed` starts zeroed. */
void onednn_pack_by_hand(onednn_plan *plan, const onednn_view *weights,
                         const_dnnl_memory_desc_t layout, void *packed);
