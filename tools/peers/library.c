#include "tools/peers/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void add_installed(text *path, const char *within) {
    text pattern = {0};
    for (const char *at = AMX_MFU_DEPS; *at; at++) {
        text_add(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    }
    text_add(&pattern, "/%s", within);
    glob_t found = {0};
    if (glob(text_of(&pattern), 0, NULL, &found) == 0) {
        text_add(path, "%s", found.gl_pathv[0]);
    }
    globfree(&found);
    text_free(&pattern);
}

bool peer_library_bind(void *handle, peer_symbol symbol) {
    void *address = dlsym(handle, symbol.name);
    memcpy(symbol.pointer, &address, sizeof address);
    return address != NULL;
}

void *peer_library_open(const peer_library *library, const peer_symbol *symbols, size_t count,
                        fault *why) {
    const char *own = getenv(library->variable);
    text path = {0};
    if (own && *own) {
        text_add(&path, "%s", own);
    } else {
        add_installed(&path, library->installed);
    }
    const bool located = path.length > 0;
    void *handle = dlopen(located ? text_of(&path) : library->system, RTLD_NOW | RTLD_LOCAL);
    text_free(&path);
    if (!handle && !located) {
        fault_set(why,
                  "--provider: %s is not installed; name it to tools/run, which installs it, "
                  "or set %s to your own %s",
                  library->name, library->variable, library->system);
        return NULL;
    }
    for (size_t i = 0; handle && i < count; i++) {
        handle = peer_library_bind(handle, symbols[i]) ? handle : NULL;
    }
    if (!handle) {
        fault_set(why, "--provider: cannot load %s: %s; %s chooses the file", library->name,
                  dlerror(), library->variable);
    }
    return handle;
}

typedef struct {
    const char *library, *symbol;
    void (*replacement)(void);
    bool done;
} redirection;

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as integers */
static bool overwrite(uintptr_t slot, void (*function)(void), const struct dl_phdr_info *object) {
    const uintptr_t page_bytes = 4096, page = slot & -page_bytes;
    bool read_only = false;
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        const uintptr_t start = object->dlpi_addr + part->p_vaddr;
        read_only |= part->p_type == PT_GNU_RELRO && slot >= start &&
                     slot < ((start + part->p_memsz) & -page_bytes);
    }
    if (read_only && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    memcpy((void *)slot, &function, sizeof function);
    return !read_only || mprotect((void *)page, page_bytes, PROT_READ) == 0;
}

static int redirect_in(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    redirection *wanted = context;
    if (!strstr(object->dlpi_name, wanted->library)) {
        return 0;
    }
    uintptr_t tags[DT_NUM] = {0};
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Dyn *entry = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
        for (; object->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag < DT_NUM) {
                tags[entry->d_tag] = entry->d_un.d_val;
            }
        }
    }
    /* glibc has already added the load address to these; other loaders have not. */
    const uintptr_t base = tags[DT_SYMTAB] < object->dlpi_addr ? object->dlpi_addr : 0;
    const Elf64_Sym *symbols = (void *)(base + tags[DT_SYMTAB]);
    const char *names = (void *)(base + tags[DT_STRTAB]);
    const int tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (size_t table = 0; table < COUNT_OF(tables); table++) {
        const Elf64_Rela *rows = (void *)(base + tags[tables[table][0]]);
        for (size_t i = 0; i < tags[tables[table][1]] / sizeof *rows; i++) {
            const uint64_t kind = ELF64_R_TYPE(rows[i].r_info);
            if ((kind == R_X86_64_JUMP_SLOT || kind == R_X86_64_GLOB_DAT) &&
                strcmp(names + symbols[ELF64_R_SYM(rows[i].r_info)].st_name, wanted->symbol) == 0) {
                wanted->done =
                    overwrite(object->dlpi_addr + rows[i].r_offset, wanted->replacement, object);
            }
        }
    }
    return 1;
}
/* NOLINTEND(performance-no-int-to-ptr) */

bool peer_library_redirect(const char *library, const char *symbol, void (*replacement)(void)) {
    redirection wanted = {library, symbol, replacement, false};
    dl_iterate_phdr(redirect_in, &wanted);
    return wanted.done;
}
