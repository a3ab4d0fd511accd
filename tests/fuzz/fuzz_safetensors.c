/* Any bytes give tensors that fill the file's end and can be read, or one line that says why not.
 */
#include "tests/fuzz/fuzz.h"
#include "tools/infer/safetensors.h"

#include <string.h>

const char *const fuzz_pieces[] = {
    "\"a\":{\"dtype\":\"BF16\",\"shape\":[2],\"data_offsets\":[0,4]},",
    "\"b\":{\"dtype\":\"F32\",\"shape\":[1,1],\"data_offsets\":[4,8]},",
    "\"c\":{\"dtype\":\"F16\",\"shape\":[4],\"data_offsets\":[0,8]},",
    "\"d\":{\"dtype\":\"I8\",\"shape\":[],\"data_offsets\":[0,4]},",
    "\"e\\n\":{\"dtype\":\"F32\",\"shape\":[4611686018427387904],\"data_offsets\":[0,0]},",
    "\"__metadata__\":{\"format\":\"pt\"},",
    "\"f\":{\"dtype\":\"F16\",\"shape\":[",
    "],\"data_offsets\":[",
    "]},",
    "18446744073709551615",
    "-1,",
    "null",
    "version https://git-lfs",
    NULL,
};
size_t fuzz_accepted;

static void parse(const unsigned char *file, size_t size) {
    tensor_list found = {0};
    fault why = {""};
    if (safetensors_parse(file, size, &found, &why)) {
        const unsigned char *end = file + size;
        for (size_t i = found.count; i-- > 0;) {
            const tensor *item = &found.items[i];
            require(item->data > file && item->data + item->bytes == end);
            end = item->data;
            size_t count = item->type != TENSOR_OTHER;
            for (size_t axis = 0; axis < item->rank; axis++) {
                count *= item->shape[axis];
            }
            for (size_t j = 0; j < count; j++) {
                float value;
                tensor_read(item, j, 1, &value);
            }
        }
        fuzz_accepted++;
    } else {
        require(why.message[0] != '\0' && strpbrk(why.message, "\r\n\x1b") == NULL);
    }
    tensor_list_free(&found);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    parse(data, size);
    /* Few mutations keep a header's length right, so the input is also tried as its members. */
    static const char last[] = "\"z\":{\"dtype\":\"F32\",\"shape\":[0],\"data_offsets\":[0,0]}}";
    const uint64_t length = 1 + size + strlen(last);
    for (size_t bytes = 0; size && bytes <= 8; bytes += 4) {
        unsigned char *file = must_allocate(sizeof length + length + bytes, 1);
        memcpy(file, &length, sizeof length);
        file[sizeof length] = '{';
        memcpy(file + sizeof length + 1, data, size);
        memcpy(file + sizeof length + 1 + size, last, sizeof last - 1);
        parse(file, sizeof length + length + bytes);
        free(file);
    }
    return 0;
}
