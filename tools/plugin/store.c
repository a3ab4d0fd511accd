#include "tools/plugin/store.h"

#include "tools/plugin/digest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

static const struct {
    const char *stem, *content;
} embedded[] = {
#include "plugin_headers.inc"
};

/* Code is loaded from it, so nobody else may write there. */
static bool make_private(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = 0;
        mkdir(path, 0700);
    }
    mkdir(path, 0700);
    struct stat about;
    struct statvfs disk;
    return lstat(path, &about) == 0 && S_ISDIR(about.st_mode) && about.st_uid == geteuid() &&
           !(about.st_mode & (S_IWGRP | S_IWOTH)) && access(path, W_OK) == 0 &&
           statvfs(path, &disk) == 0 && !(disk.f_flag & ST_NOEXEC);
}

static bool find_folder(text *folder, fault *why) {
    const label mine = label_of("amx-mfu-plugins-%u", (unsigned)geteuid());
    const char *const places[][2] = {{getenv("XDG_CACHE_HOME"), "amx-mfu/plugins"},
                                     {getenv("HOME"), ".cache/amx-mfu/plugins"},
                                     {getenv("TMPDIR"), mine.text},
                                     {"/tmp", mine.text}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (places[i][0] && *places[i][0] == '/') {
            text_add(folder, "%s/%s", places[i][0], places[i][1]);
            if (make_private(folder->data)) {
                return true;
            }
            text_free(folder);
        }
    }
    return refuse(why, "there is no folder to build a plug-in in; set XDG_CACHE_HOME to one that "
                       "you can write and run programs in");
}

/* Another run may be reading it, so it appears whole or not at all. */
static bool write_header(const char *folder, const char *stem, const char *content, fault *why) {
    text path = {0}, partial = {0};
    text_add(&path, "%s/%s.h", folder, stem);
    text_add(&partial, "%s.%d", text_of(&path), (int)getpid());
    bool ok = access(text_of(&path), R_OK) == 0;
    FILE *file = ok ? NULL : fopen(text_of(&partial), "we");
    if (file) {
        const bool written = fputs(content, file) >= 0;
        ok = fclose(file) == 0 && written && rename(text_of(&partial), text_of(&path)) == 0;
    }
    if (!ok) {
        fault_set(why, "cannot write %s: %s", text_of(&path), strerror(errno));
        unlink(text_of(&partial));
    }
    text_free(&path);
    text_free(&partial);
    return ok;
}

bool store_open(text *folder, text *headers, fault *why) {
    if (!find_folder(folder, why)) {
        return false;
    }
    uint64_t digest = DIGEST_START;
    for (size_t i = 0; i < COUNT_OF(embedded); i++) {
        digest = digest_bytes(digest, embedded[i].content, strlen(embedded[i].content));
    }
    text_add(headers, "%s/include-%016" PRIx64, text_of(folder), digest);
    mkdir(text_of(headers), 0700);
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(embedded); i++) {
        ok = write_header(text_of(headers), embedded[i].stem, embedded[i].content, why);
    }
    return ok;
}

void store_tidy(const char *folder) {
    const time_t month_ago = time(NULL) - (time_t)30 * 24 * 3600;
    DIR *list = opendir(folder);
    if (!list) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(list)) != NULL;) {
        struct stat about;
        if (strstr(entry->d_name, ".so") &&
            fstatat(dirfd(list), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(about.st_mode) && about.st_mtime < month_ago) {
            unlinkat(dirfd(list), entry->d_name, 0);
        }
    }
    closedir(list);
}
