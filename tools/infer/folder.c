#include "tools/infer/folder.h"

#include "tools/report/text_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHOLE "model.safetensors"
#define INDEX WHOLE ".index.json"

static bool map_file(const char *path, mapped_file *file, fault *why) {
    /* Opening a pipe would otherwise wait for its writer. */
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    bool ok =
        (descriptor >= 0 && fstat(descriptor, &status) == 0) || refuse(why, "%s", strerror(errno));
    ok = ok && (S_ISREG(status.st_mode) || refuse(why, "it is not a file"));
    ok = ok && (status.st_size > 0 || refuse(why, "it is empty; download it again"));
    if (ok) {
        file->size = (size_t)status.st_size;
        file->data = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        ok = file->data != MAP_FAILED || refuse(why, "%s", strerror(errno));
    }
    if (descriptor >= 0) {
        close(descriptor);
    }
    return ok;
}

static bool add_file(model_folder *folder, const char *path, const char *name, fault *why) {
    text whole = {0};
    text_add(&whole, "%s/%s", path, name);
    mapped_file file;
    fault cause;
    bool ok = map_file(whole.data, &file, &cause);
    if (ok) {
        folder->files = must_grow(folder->files, folder->file_count, sizeof *folder->files);
        folder->files[folder->file_count++] = file;
        ok = safetensors_parse(file.data, file.size, &folder->tensors, &cause);
    }
    if (!ok) {
        fault_set(why, "%s: %s", whole.data, cause.message);
    }
    text_free(&whole);
    return ok;
}

static int by_name(const void *left, const void *right) {
    return strcmp(((const tensor *)left)->name, ((const tensor *)right)->name);
}

static bool sort_tensors(tensor_list *all, const char *path, fault *why) {
    qsort(all->items, all->count, sizeof *all->items, by_name);
    for (size_t i = 1; i < all->count; i++) {
        if (by_name(&all->items[i - 1], &all->items[i]) == 0) {
            return refuse(why, "%s: two shards hold tensor '%.120s'", path, all->items[i].name);
        }
    }
    return true;
}

static bool add_shards(model_folder *folder, const char *path, json_object *map, fault *why) {
    json_object *added = must(json_object_new_object());
    bool ok = true;
    json_object_object_foreach(map, name, value) {
        const char *shard = json_object_get_string(value);
        if (!json_object_is_type(value, json_type_string) || !*shard || strchr(shard, '/')) {
            ok =
                refuse(why, "%s/" INDEX ": tensor '%.120s' needs the name of a file in this folder",
                       path, name);
        } else if (!json_object_object_get_ex(added, shard, NULL)) {
            json_object_object_add(added, shard, NULL);
            ok = add_file(folder, path, shard, why);
        }
        if (!ok) {
            break;
        }
    }
    json_object_put(added);
    return ok && sort_tensors(&folder->tensors, path, why);
}

static bool holds_all(const model_folder *folder, const char *path, json_object *map, fault *why) {
    json_object_object_foreach(map, name, value) {
        if (!folder_find(folder, name)) {
            return refuse(why, "%s: its index puts tensor '%.120s' in %.120s, which lacks it", path,
                          name, json_object_get_string(value));
        }
    }
    return true;
}

static json_object *parse_index(text bytes, fault *why) {
    char *json = text_decode(bytes.data, bytes.length);
    json_object *root = NULL;
    if (bytes.length > SAFETENSORS_MOST_HEADER) {
        fault_set(why, "it is larger than %s", label_bytes(SAFETENSORS_MOST_HEADER).text);
    } else if (!json) {
        fault_set(why, "it is not text");
    } else if (is_lfs_pointer(json, strlen(json))) {
        fault_set(why, LFS_ADVICE);
    } else {
        root = safetensors_json(json, strlen(json), "it", why);
    }
    free(json);
    return root;
}

static bool open_shards(model_folder *folder, const char *path, fault *why) {
    text index = {0}, bytes;
    text_add(&index, "%s/" INDEX, path);
    bool ok = text_file_read(index.data, SAFETENSORS_MOST_HEADER, &bytes, why);
    if (ok) {
        fault cause = {"it has no weight_map of tensors to files"};
        json_object *root = parse_index(bytes, &cause);
        json_object *map = json_object_object_get(root, "weight_map");
        ok = json_object_is_type(map, json_type_object) && json_object_object_length(map) > 0
                 ? add_shards(folder, path, map, why) && holds_all(folder, path, map, why)
                 : refuse(why, "%s: %s", index.data, cause.message);
        json_object_put(root);
    }
    text_free(&bytes);
    text_free(&index);
    return ok;
}

/* The first name in the folder that matches, or "". A broken link counts, and is refused later. */
static label find_like(DIR *listing, const char *pattern) {
    rewinddir(listing);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0) {
            return label_of("%s", entry->d_name);
        }
    }
    return (label){""};
}

/* Weights that cannot be read must not be replaced by random ones unnoticed. */
static bool has_no_weights(DIR *listing, const char *path, fault *why) {
    static const char *const others[] = {"*.safetensors*", "pytorch_model*", "*.pth", "*.gguf"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        const label found = find_like(listing, others[i]);
        if (*found.text) {
            return refuse(why,
                          "%s has %s, but neither " WHOLE " nor " INDEX
                          "; for random weights, name its config.json",
                          path, found.text);
        }
    }
    return true;
}

bool folder_open(model_folder *folder, const char *path, fault *why) {
    DIR *listing = opendir(path);
    if (!listing) {
        return errno == ENOTDIR || refuse(why, "%s: %s", path, strerror(errno));
    }
    bool ok;
    if (*find_like(listing, WHOLE).text) {
        ok = add_file(folder, path, WHOLE, why) && sort_tensors(&folder->tensors, path, why);
    } else if (*find_like(listing, INDEX).text) {
        ok = open_shards(folder, path, why);
    } else {
        ok = has_no_weights(listing, path, why);
    }
    closedir(listing);
    return ok;
}

void folder_close(model_folder *folder) {
    for (size_t i = 0; i < folder->file_count; i++) {
        munmap(folder->files[i].data, folder->files[i].size);
    }
    free(folder->files);
    tensor_list_free(&folder->tensors);
    *folder = (model_folder){0};
}

const tensor *folder_find(const model_folder *folder, const char *name) {
    const tensor key = {.name = (char *)name};
    const tensor_list *all = &folder->tensors;
    return all->count ? bsearch(&key, all->items, all->count, sizeof key, by_name) : NULL;
}
