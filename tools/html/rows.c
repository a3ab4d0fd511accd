/* Picking and grouping entries. */
#include "tools/html/entries.h"

#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static rows room_for(size_t count, pool *memory) {
    return (rows){pool_allocate(memory, count, sizeof(entry *)), 0, memory};
}

rows rows_where(rows from, const char *key, const char *value) {
    rows found = room_for(from.count, from.memory);
    for (size_t i = 0; i < from.count; i++) {
        if (field_is(from.at[i], key, value)) {
            found.at[found.count++] = from.at[i];
        }
    }
    return found;
}

rows rows_if(rows from, bool (*wanted)(const entry *)) {
    rows found = room_for(from.count, from.memory);
    for (size_t i = 0; i < from.count; i++) {
        if (wanted(from.at[i])) {
            found.at[found.count++] = from.at[i];
        }
    }
    return found;
}

rows rows_of_run(rows from, size_t run) {
    rows found = room_for(from.count, from.memory);
    for (size_t i = 0; i < from.count; i++) {
        if (from.at[i]->run == run) {
            found.at[found.count++] = from.at[i];
        }
    }
    return found;
}

const entry *rows_find(rows from, const char *key, const char *value) {
    for (size_t i = from.count; i-- > 0;) {
        if (field_is(from.at[i], key, value)) {
            return from.at[i];
        }
    }
    return NULL;
}

rows rows_latest(rows from, const char *const *keys) {
    const groups same = group_by(from, keys);
    rows found = room_for(same.count, from.memory);
    for (size_t i = 0; i < same.count; i++) {
        found.at[found.count++] = same.at[i].at[same.at[i].count - 1];
    }
    return found;
}

const entry *rows_highest(rows from, const char *key) {
    const entry *best = NULL;
    for (size_t i = 0; i < from.count; i++) {
        best = number(from.at[i], key) > (best ? number(best, key) : -INFINITY) ? from.at[i] : best;
    }
    return best;
}

size_t rows_flagged(rows from, const char *key) {
    size_t count = 0;
    for (size_t i = 0; i < from.count; i++) {
        count += record_flag(from.at[i]->item, key);
    }
    return count;
}

/* The index of the row's group in `seen`, which gains it if it is new. */
static size_t place_of(json_object *seen, const entry *row, const char *const *keys) {
    text name = {0};
    for (; *keys; keys++) {
        text_add(&name, "%zu:%s", strlen(field(row, *keys)), field(row, *keys));
    }
    json_object *place = json_object_object_get(seen, text_of(&name));
    if (!place) {
        place = must(json_object_new_int(json_object_object_length(seen)));
        must(json_object_object_add(seen, text_of(&name), place) == 0 ? seen : NULL);
    }
    text_free(&name);
    return (size_t)json_object_get_int(place);
}

groups group_by(rows from, const char *const *keys) {
    json_object *seen = must(json_object_new_object());
    size_t *places = must_allocate(from.count, sizeof *places);
    for (size_t i = 0; i < from.count; i++) {
        places[i] = place_of(seen, from.at[i], keys);
    }
    const size_t count = (size_t)json_object_object_length(seen);
    const groups found = {pool_allocate(from.memory, count, sizeof(rows)), count};
    for (size_t i = 0; i < from.count; i++) {
        found.at[places[i]].count++;
    }
    for (size_t i = 0; i < count; i++) {
        found.at[i] = room_for(found.at[i].count, from.memory);
    }
    for (size_t i = 0; i < from.count; i++) {
        rows *group = &found.at[places[i]];
        group->at[group->count++] = from.at[i];
    }
    free(places);
    json_object_put(seen);
    return found;
}

groups groups_if(groups from, bool (*wanted)(rows)) {
    groups found = {from.at, 0};
    for (size_t i = 0; i < from.count; i++) {
        if (wanted(from.at[i])) {
            found.at[found.count++] = from.at[i];
        }
    }
    return found;
}

typedef struct {
    rows group;
    double score;
    size_t place;
} scored;

static int by_score(const void *left, const void *right) {
    const scored *a = left, *b = right;
    return a->score > b->score ? -1 : a->score < b->score ? 1 : a->place < b->place ? -1 : 1;
}

groups groups_ranked(groups from, double (*score)(rows)) {
    scored *all = must_allocate(from.count, sizeof *all);
    for (size_t i = 0; i < from.count; i++) {
        all[i] = (scored){from.at[i], fmax(score(from.at[i]), -INFINITY), i};
    }
    qsort(all, from.count, sizeof *all, by_score);
    for (size_t i = 0; i < from.count; i++) {
        from.at[i] = all[i].group;
    }
    free(all);
    return from;
}
