/* Any text gives events with distinct, printable names, or one line that says why not. */
#include "tests/fuzz/fuzz.h"
#include "tools/machine/counters_events.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *const fuzz_pieces[] = {
    "cycles",
    "default",
    "r02b7",
    "r02b7",
    "r",
    "cpu/",
    "cpu/event=1/",
    "cpu/inv,name=r02b7/",
    "/",
    ",",
    ",",
    ":u",
    "u",
    "=",
    "umask=0x",
    "name=",
    "7",
    " ",
    "\n",
    "\xff",
    "ffffffffffffffff",
    NULL,
};
size_t fuzz_accepted;

static bool names_are_sound(const counter_list *list) {
    bool sound = list->count <= MOST_EXTRA_EVENTS;
    for (size_t i = 0; sound && i < list->count; i++) {
        const char *name = list->events[i].name;
        sound = *name && strnlen(name, sizeof list->events[i].name) < sizeof list->events[i].name;
        for (const char *at = name; sound && *at; at++) {
            sound = isprint((unsigned char)*at);
        }
        for (size_t other = 0; sound && other < i; other++) {
            sound = strcmp(name, list->events[other].name) != 0;
        }
    }
    return sound;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *words = memcpy(must_allocate(size + 1, 1), data, size);
    counter_list list = {0};
    fault why = {""};
    const bool accepted = counter_list_parse(words, &list, &why);
    if (accepted ? !names_are_sound(&list)
                 : strncmp(why.message, "--counters: ", 12) != 0 || strchr(why.message, '\n')) {
        abort();
    }
    fuzz_accepted += accepted;
    free(words);
    return 0;
}
