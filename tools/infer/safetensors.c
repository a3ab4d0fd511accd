#include "tools/infer/safetensors.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8, MOST_DEPTH = 8, MOST_VALUES = 500000 };

/* By tensor_type. */
static const struct {
    const char *name;
    unsigned bytes;
} types[] = {{"BF16", 2}, {"F16", 2}, {"F32", 4}};

static bool starts_with(const void *file, size_t size, const char *start) {
    return size >= strlen(start) && memcmp(file, start, strlen(start)) == 0;
}

bool is_lfs_pointer(const void *file, size_t size) {
    return starts_with(file, size, "version https://git-lfs") ||
           starts_with(file, size, "version https://hawser");
}

/* An array of at most `most` whole numbers that are not negative. */
static bool read_sizes(json_object *entry, const char *key, size_t most, uint64_t *sizes,
                       size_t *count) {
    json_object *array = json_object_object_get(entry, key);
    if (!json_object_is_type(array, json_type_array) || json_object_array_length(array) > most) {
        return false;
    }
    *count = json_object_array_length(array);
    for (size_t i = 0; i < *count; i++) {
        json_object *item = json_object_array_get_idx(array, i);
        if (!json_object_is_type(item, json_type_int) || json_object_get_int64(item) < 0) {
            return false;
        }
        sizes[i] = (uint64_t)json_object_get_int64(item);
    }
    return true;
}

static bool shape_fits(const tensor *item) {
    uint64_t bytes = types[item->type].bytes;
    for (size_t i = 0; i < item->rank; i++) {
        if (__builtin_mul_overflow(bytes, item->shape[i], &bytes)) {
            return false;
        }
    }
    return bytes == item->bytes;
}

static bool read_entry(json_object *entry, const unsigned char *data, size_t size, tensor *item,
                       fault *why) {
    json_object *dtype = json_object_object_get(entry, "dtype");
    uint64_t offsets[2];
    size_t count = 0;
    if (!json_object_is_type(dtype, json_type_string) ||
        !read_sizes(entry, "shape", TENSOR_MOST_RANK, item->shape, &item->rank) ||
        !read_sizes(entry, "data_offsets", 2, offsets, &count) || count != 2 ||
        offsets[0] > offsets[1]) {
        return refuse(why, "tensor '%.120s' needs a dtype, a shape and two rising data_offsets",
                      item->name);
    }
    if (offsets[1] > size) {
        return refuse(why,
                      "it is truncated: tensor '%.120s' ends at byte %" PRIu64
                      " of the data, but there are only %zu; download it again",
                      item->name, offsets[1], size);
    }
    item->data = data + offsets[0];
    item->bytes = offsets[1] - offsets[0];
    snprintf(item->dtype, sizeof item->dtype, "%s", json_object_get_string(dtype));
    while (item->type < TENSOR_OTHER && strcmp(item->dtype, types[item->type].name) != 0) {
        item->type++;
    }
    return item->type == TENSOR_OTHER || shape_fits(item) ||
           refuse(why, "tensor '%.120s' has %zu bytes, which do not fit its shape in %s",
                  item->name, item->bytes, item->dtype);
}

static int by_place(const void *left, const void *right) {
    const tensor *a = left, *b = right;
    return a->data != b->data ? (a->data > b->data) - (a->data < b->data)
                              : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* The format allows neither overlaps nor gaps. A name that stands twice leaves a gap. */
static bool check_tiling(tensor *items, size_t count, const unsigned char *data, size_t size,
                         fault *why) {
    qsort(items, count, sizeof *items, by_place);
    const unsigned char *end = data;
    for (size_t i = 0; i < count; i++) {
        if (items[i].data < end) {
            return refuse(why, "tensors '%.120s' and '%.120s' overlap", items[i - 1].name,
                          items[i].name);
        }
        if (items[i].data > end) {
            return refuse(why, "%td bytes before tensor '%.120s' belong to no tensor",
                          items[i].data - end, items[i].name);
        }
        end += items[i].bytes;
    }
    return end == data + size ||
           refuse(why, "%td bytes at its end belong to no tensor", data + size - end);
}

json_object *safetensors_json(const char *json, size_t length, const char *what, fault *why) {
    if (json_values_in(json, length) > MOST_VALUES) {
        fault_set(why, "%s has more than %d values", what, MOST_VALUES);
        return NULL;
    }
    json_tokener *tokener = must(json_tokener_new_ex(MOST_DEPTH));
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *root = json_tokener_parse_ex(tokener, json, (int)length);
    const enum json_tokener_error error = json_tokener_get_error(tokener);
    if (!root) {
        fault_set(why, "%s is not valid JSON: %s", what,
                  error == json_tokener_continue ? "it ends too soon"
                                                 : json_tokener_error_desc(error));
    }
    json_tokener_free(tokener);
    return root;
}

static bool read_entries(json_object *root, const unsigned char *data, size_t size,
                         tensor_list *found, fault *why) {
    const size_t first = found->count;
    json_object_object_foreach(root, name, entry) {
        if (strcmp(name, "__metadata__") == 0) {
            continue;
        }
        found->items = must_grow(found->items, found->count, sizeof *found->items);
        tensor *item = &found->items[found->count++];
        *item = (tensor){.name = must(strdup(name))};
        if (!read_entry(entry, data, size, item, why)) {
            return false;
        }
    }
    return found->count == first
               ? refuse(why, "it holds no tensors")
               : check_tiling(found->items + first, found->count - first, data, size, why);
}

bool safetensors_parse(const void *file, size_t size, tensor_list *found, fault *why) {
    const unsigned char *bytes = file;
    if (is_lfs_pointer(file, size)) {
        return refuse(why, LFS_ADVICE);
    }
    if (size <= LENGTH_BYTES) {
        return refuse(why, "it is truncated: it has only %zu bytes; download it again", size);
    }
    if (bytes[LENGTH_BYTES] != '{') {
        return refuse(why, "it is not a safetensors file: no JSON header follows its length");
    }
    uint64_t length;
    memcpy(&length, file, sizeof length);
    if (length > SAFETENSORS_MOST_HEADER) {
        return refuse(why, "its header claims %" PRIu64 " bytes, and the limit is %s", length,
                      label_bytes(SAFETENSORS_MOST_HEADER).text);
    }
    if (length > size - LENGTH_BYTES) {
        return refuse(why,
                      "it is truncated: its header takes %" PRIu64
                      " bytes, but the file has only %zu; download it again",
                      length, size);
    }
    json_object *root =
        safetensors_json((const char *)bytes + LENGTH_BYTES, length, "its header", why);
    const size_t start = LENGTH_BYTES + length;
    const bool ok = root && read_entries(root, bytes + start, size - start, found, why);
    json_object_put(root);
    return ok;
}

void tensor_list_free(tensor_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
    }
    free(list->items);
    *list = (tensor_list){0};
}

static uint32_t widen_f16(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000U) << 16, rest = half & 0x7fffU;
    if (rest >= 0x0400U) {
        return sign | ((rest << 13) + (rest >= 0x7c00U ? 0x70000000U : 0x38000000U));
    }
    const float subnormal = (float)rest * 0x1p-24F;
    uint32_t bits;
    memcpy(&bits, &subnormal, sizeof bits);
    return sign | bits;
}

void tensor_read(const tensor *from, size_t first, size_t count, float *values) {
    const unsigned char *data = from->data + first * types[from->type].bytes;
    if (from->type == TENSOR_F32) {
        memcpy(values, data, count * sizeof *values);
        return;
    }
    const bool is_f16 = from->type == TENSOR_F16;
    for (size_t i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, data + i * sizeof half, sizeof half);
        const uint32_t bits = is_f16 ? widen_f16(half) : (uint32_t)half << 16;
        memcpy(&values[i], &bits, sizeof bits);
    }
}
