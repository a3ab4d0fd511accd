#include "tools/timing/l3.h"

#include <stdlib.h>
#include <string.h>

enum { BATCHES_HELD = 32 };

struct l3_page {
    uint64_t number;
    uint64_t present, dirty, elsewhere; /* a bit for each line; the last, in another core */
    l3_group *group;
    float copies;
    uint32_t share_count; /* when `copies` was worked out */
    uint32_t batch[PAGE_LINES];
};

void l3_start(l3_cache *l3, double bytes, int active_cores) {
    /* The normal distribution's sixteenths, and the spread of a Poisson load on 15 ways. */
    static const double quantiles[L3_GROUPS / 2] = {0.08, 0.24, 0.40, 0.58, 0.78, 1.01, 1.32, 1.86};
    const double spread = 0.26;
    memset(l3, 0, sizeof *l3);
    l3->lines = bytes / LINE_BYTES;
    l3->active_cores = active_cores;
    for (size_t i = 0; i < L3_GROUPS; i++) {
        const double deviation = (i % 2 ? spread : -spread) * quantiles[i / 2];
        l3->groups[i].capacity = l3->lines / L3_GROUPS * (1 + deviation);
    }
}

void l3_free(l3_cache *l3) {
    for (size_t i = 0; i < l3->slot_count; i++) {
        free(l3->slots[i].page);
    }
    free(l3->slots);
}

static struct l3_slot *slot_for(struct l3_slot *slots, size_t count, uint64_t number) {
    size_t at = scatter(number) >> 32 & (count - 1);
    while (slots[at].page != NULL && slots[at].number != number) {
        at = (at + 1) & (count - 1);
    }
    return &slots[at];
}

static bool make_room(l3_cache *l3) {
    if (l3->slots != NULL && 2 * l3->page_count < l3->slot_count) {
        return true;
    }
    const size_t count = l3->slot_count ? 4 * l3->slot_count : 1024;
    struct l3_slot *slots = calloc(count, sizeof *slots);
    if (slots == NULL) {
        return false;
    }
    for (size_t i = 0; l3->slots != NULL && i < l3->slot_count; i++) {
        if (l3->slots[i].page != NULL) {
            *slot_for(slots, count, l3->slots[i].number) = l3->slots[i];
        }
    }
    free(l3->slots);
    l3->slots = slots;
    l3->slot_count = count;
    return true;
}

static float copies_of(const l3_cache *l3, uint64_t number) {
    for (uint32_t back = 1; back <= L3_SHARES && back <= l3->share_count; back++) {
        const uint32_t i = (l3->share_count - back) % L3_SHARES;
        if (l3->shares[i].first <= number && number <= l3->shares[i].last) {
            return l3->shares[i].copies;
        }
    }
    return l3->active_cores;
}

static bool holds(const l3_page *page, unsigned line) {
    return (page->present >> line & 1) && page->batch[line] >= page->group->oldest;
}

/* Adds a line to its batch's sums, or with a sign of -1 takes it off them. */
TIMING_INLINE void count_line(l3_page *page, unsigned line, double sign) {
    const uint32_t batch = page->batch[line] % L3_BATCHES;
    page->group->room[batch] += sign * page->copies;
    page->group->held += sign * page->copies;
    page->group->dirty[batch] += sign * (double)(page->dirty >> line & 1);
}

TIMING_INLINE void count_lines(l3_page *page, uint64_t lines, double sign) {
    for (lines &= page->present; lines != 0; lines &= lines - 1) {
        if (holds(page, __builtin_ctzll(lines))) {
            count_line(page, __builtin_ctzll(lines), sign);
        }
    }
}

__attribute__((noinline)) static l3_page *add_page(l3_cache *l3, uint64_t number) {
    l3_page *page = make_room(l3) ? calloc(1, sizeof *page) : NULL;
    if (page != NULL) {
        page->number = number;
        page->group = &l3->groups[scatter(number) >> 60];
        page->copies = l3->active_cores;
        *slot_for(l3->slots, l3->slot_count, number) = (struct l3_slot){number, page};
        l3->page_count++;
    }
    return page;
}

/* NULL for a page that L3 has never held, unless `add` is set and there is memory. */
TIMING_INLINE l3_page *page_at(l3_cache *l3, uint64_t number, bool add) {
    l3_page **recent = &l3->recent[(number ^ number >> 12) % L3_RECENT], *page = *recent;
    if (page == NULL || page->number != number) {
        page = l3->slots ? slot_for(l3->slots, l3->slot_count, number)->page : NULL;
        if (page == NULL && (!add || (page = add_page(l3, number)) == NULL)) {
            return NULL;
        }
        *recent = page;
    }
    if (page->share_count != l3->share_count) {
        const float copies = copies_of(l3, number);
        if (copies != page->copies) {
            count_lines(page, UINT64_MAX, -1);
            page->copies = copies;
            count_lines(page, UINT64_MAX, 1);
        }
        page->share_count = l3->share_count;
    }
    return page;
}

static void drop_oldest(l3_cache *l3, l3_group *group) {
    const uint32_t batch = group->oldest++ % L3_BATCHES;
    group->held -= group->room[batch];
    l3->unwritten += group->dirty[batch];
    group->room[batch] = group->dirty[batch] = 0;
    if (group->oldest > group->newest) {
        group->newest = group->oldest;
        group->held = group->entered = 0;
    }
}

TIMING_INLINE void settle(l3_cache *l3, l3_group *group) {
    if (group->entered * BATCHES_HELD >= group->capacity) {
        if (group->newest - group->oldest == L3_BATCHES - 1) {
            drop_oldest(l3, group);
        }
        group->newest++;
        group->entered = 0;
    }
    while (group->held > group->capacity) {
        drop_oldest(l3, group);
    }
}

TIMING_INLINE void remove_lines(l3_page *page, uint64_t lines) {
    count_lines(page, lines, -1);
    page->present &= ~lines;
    page->dirty &= ~lines;
    page->elsewhere &= ~lines;
}

TIMING_INLINE void enter_lines(l3_page *page, uint64_t lines, bool dirty) {
    l3_group *group = page->group;
    remove_lines(page, lines);
    page->present |= lines;
    page->dirty |= dirty ? lines : 0;
    unsigned entered = 0;
    for (; lines != 0; lines &= lines - 1, entered++) {
        page->batch[__builtin_ctzll(lines)] = group->newest;
    }
    const double count = entered;
    group->room[group->newest % L3_BATCHES] += count * page->copies;
    group->dirty[group->newest % L3_BATCHES] += dirty ? count : 0;
    group->held += count * page->copies;
    group->entered += count * page->copies;
}

l3_answer l3_take(l3_cache *l3, uint64_t line) {
    const unsigned index = line % PAGE_LINES;
    l3_page *page = page_at(l3, line >> PAGE_LINE_BITS, true);
    if (page == NULL) {
        return (l3_answer){TIMING_IN_MEMORY, false, l3->active_cores};
    }
    l3_answer answer = {TIMING_IN_MEMORY, false, page->copies};
    if (page->elsewhere >> index & 1) {
        answer.place = TIMING_IN_OTHER_CORE;
    } else if (holds(page, index)) {
        answer.place = TIMING_IN_L3;
        answer.dirty = page->dirty >> index & 1;
    }
    remove_lines(page, (uint64_t)1 << index);
    return answer;
}

void l3_give(l3_cache *l3, uint64_t line, bool dirty) {
    l3_page *page = page_at(l3, line >> PAGE_LINE_BITS, true);
    if (page != NULL) {
        enter_lines(page, (uint64_t)1 << line % PAGE_LINES, dirty);
        settle(l3, page->group);
    }
}

/* The bits of a page's lines that lie in a range. */
static uint64_t lines_within(uint64_t number, uint64_t first, uint64_t end) {
    const uint64_t start = number << PAGE_LINE_BITS;
    if (end <= start || first >= start + PAGE_LINES) {
        return 0;
    }
    const uint64_t from = first > start ? UINT64_MAX << (first - start) : UINT64_MAX;
    return end - start < PAGE_LINES ? from & ~(UINT64_MAX << (end - start)) : from;
}

static void forget(l3_cache *l3, uint64_t first, uint64_t end) {
    if ((end - first) / PAGE_LINES > l3->slot_count) {
        for (size_t i = 0; i < l3->slot_count; i++) {
            if (l3->slots[i].page != NULL) {
                remove_lines(l3->slots[i].page, lines_within(l3->slots[i].number, first, end));
            }
        }
        return;
    }
    for (uint64_t number = first / PAGE_LINES; number * PAGE_LINES < end; number++) {
        l3_page *page = page_at(l3, number, false);
        if (page != NULL) {
            remove_lines(page, lines_within(number, first, end));
        }
    }
}

static void drop_all(l3_cache *l3) {
    for (l3_group *group = l3->groups; group < l3->groups + L3_GROUPS; group++) {
        for (const uint32_t last = group->newest; group->oldest <= last;) {
            drop_oldest(l3, group);
        }
    }
}

void l3_put(l3_cache *l3, uint64_t first, uint64_t end, timing_place place) {
    const bool overflows = (double)(end - first) > 1.5 * l3->lines; /* even the largest group */
    if (place == TIMING_IN_MEMORY || overflows) {
        forget(l3, first, end);
        if (place != TIMING_IN_MEMORY) {
            drop_all(l3);
        }
        return;
    }
    for (uint64_t number = first / PAGE_LINES; number * PAGE_LINES < end; number++) {
        const uint64_t lines = lines_within(number, first, end);
        l3_page *page = page_at(l3, number, true);
        if (page != NULL && place == TIMING_IN_OTHER_CORE) {
            remove_lines(page, lines);
            page->elsewhere |= lines;
        } else if (page != NULL) {
            enter_lines(page, lines, false);
        }
    }
    for (size_t i = 0; i < L3_GROUPS; i++) {
        settle(l3, &l3->groups[i]);
    }
}

void l3_share(l3_cache *l3, uint64_t first, uint64_t end, int sharers) {
    sharers = sharers < 1 ? 1 : sharers > l3->active_cores ? l3->active_cores : sharers;
    const uint32_t i = l3->share_count++ % L3_SHARES;
    l3->shares[i].first = first / PAGE_LINES;
    l3->shares[i].last = (end - 1) / PAGE_LINES;
    l3->shares[i].copies = (float)l3->active_cores / sharers;
}
