/* Any bytes give records, of which merging loses no good result; or one line that says why not. */
#include "tests/fuzz/fuzz.h"
#include "tools/report/result_file.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const char *const fuzz_pieces[] = {
    "{\"type\":\"context\",\"command\":\"sweep\"}\n",
    "{\"type\":\"context\",\"command\":\"sweep\",\"cpu\":\"b\"}\n",
    "{\"type\":\"context\",\"schema\":2}\n",
    "{\"type\":\"result\",\"case\":\"1\",\"status\":\"ok\",\"m\":2}\n",
    "{\"type\":\"result\",\"case\":\"1\",\"status\":\"failed\"}\n",
    "{\"type\":\"result\",\"case\":\"2\",\"status\":\"ok\",\"m\":\"a\"}\n",
    "{\"type\":\"loss\"}",
    "{\"type\":\"result\",\"m\":nu",
    "\n",
    NULL,
};
size_t fuzz_accepted;

static bool keep(void *list, record *item, fault *why) {
    (void)why;
    record_list_add(list, record_keep(item));
    return true;
}

static size_t count_good(const record_list *records) {
    size_t count = 0;
    for (size_t i = 0; i < records->count; i++) {
        require(*record_text(records->items[i], "type"));
        count +=
            record_is(records->items[i], "type", "result") && !result_is_bad(records->items[i]);
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const int file = memfd_create("results", MFD_CLOEXEC);
    require(file >= 0 && write(file, data, size) == (ssize_t)size);
    const label path = label_of("/proc/self/fd/%d", file);
    record_list records = {0};
    fault why = {""};
    if (result_file_visit(path.text, true, keep, &records, &why)) {
        const size_t good = count_good(&records);
        record_list_merge_sweeps(&records);
        require(count_good(&records) == good);
        fuzz_accepted++;
    } else {
        require(why.message[0] != '\0' && !strpbrk(why.message, "\r\n"));
    }
    record_list_free(&records);
    close(file);
    return 0;
}
