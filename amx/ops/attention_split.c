/* Dividing attention among threads: pure functions, like those of blocking.h. */
#include "ops/attention.h"

/* What starting and finishing an item costs, in keys. */
enum { ITEM_OVERHEAD = 48 };

static size_t head_count(const amx_attention *plan) {
    return plan->shape.batch * plan->shape.kv_heads;
}

amx_item amx_attention_item(const amx_attention_call *call, size_t parts, size_t index) {
    const amx_attention *plan = call->plan;
    size_t head = index / parts / plan->blocks;
    amx_item item = {.index = index,
                     .sequence = head / plan->shape.kv_heads,
                     .head = head % plan->shape.kv_heads,
                     .block = index / parts % plan->blocks};
    item.first_row = item.block * plan->block_rows;
    item.rows = min_size(plan->block_rows, plan->rows - item.first_row);
    size_t first = amx_visible_keys(call, item.first_row / plan->group).first;
    size_t end = amx_visible_keys(call, (item.first_row + item.rows - 1) / plan->group).end;
    size_t first_block = first / BLOCK_TOKENS;
    size_t blocks = first < end ? divide_up(end, BLOCK_TOKENS) - first_block : 0;
    item.keys.first = (first_block + part_start(blocks, parts, index % parts)) * BLOCK_TOKENS;
    item.keys.end = (first_block + part_start(blocks, parts, index % parts + 1)) * BLOCK_TOKENS;
    return item;
}

size_t amx_attention_parts(const amx_attention_call *call, size_t threads) {
    const amx_attention *plan = call->plan;
    if (plan->engine->params[PARAM_split_k] > 0) {
        return plan->most_parts;
    }
    amx_range keys = amx_attention_item(call, 1, plan->blocks - 1).keys;
    size_t items = head_count(plan) * plan->blocks;
    size_t best = 1;
    size_t least = SIZE_MAX;
    for (size_t parts = 1; parts <= plan->most_parts; parts++) {
        size_t each = round_up(divide_up(keys.end - keys.first, parts), BLOCK_TOKENS);
        size_t merging = parts > 1 ? 4 * ITEM_OVERHEAD : 0;
        size_t cost = divide_up(items * parts, threads) * (each + ITEM_OVERHEAD) + merging;
        if (cost < least) {
            best = parts;
            least = cost;
        }
    }
    return best;
}

static double item_cost(const amx_attention_call *call, size_t parts, size_t index) {
    amx_item item = amx_attention_item(call, parts, index);
    size_t rows = round_up(item.rows, call->plan->choice.kernel->height);
    return (double)rows * (double)(item.keys.end - item.keys.first + ITEM_OVERHEAD);
}

/* The item boundary nearest to `heads` heads' worth of work. Every head costs the same. */
static size_t boundary(const amx_attention_call *call, size_t parts, double head_cost,
                       size_t thread, size_t threads) {
    size_t head_items = call->plan->blocks * parts;
    size_t heads = head_count(call->plan) * thread;
    double left = head_cost * (double)(heads % threads) / (double)threads;
    size_t index = 0;
    for (; left > 0 && index < head_items; index++) {
        double cost = item_cost(call, parts, index);
        if (cost / 2 > left) {
            break;
        }
        left -= cost;
    }
    return heads / threads * head_items + index;
}

amx_range amx_attention_share(const amx_attention_call *call, size_t parts, size_t thread,
                              size_t threads) {
    double head_cost = 0;
    for (size_t i = 0; head_count(call->plan) % threads != 0 && i < call->plan->blocks * parts;
         i++) {
        head_cost += item_cost(call, parts, i);
    }
    return (amx_range){boundary(call, parts, head_cost, thread, threads),
                       boundary(call, parts, head_cost, thread + 1, threads)};
}
