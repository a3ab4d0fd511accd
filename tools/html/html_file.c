/* Where a page may be written, and writing it without loss. */
#include "tools/html/html.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(const char *path, int error, fault *why) {
    return refuse(why, "--html: cannot write to %s: %s", path, strerror(error));
}

static bool is_page(const char *path) {
    char start[sizeof HTML_OPENING] = "";
    FILE *file = fopen(path, "re");
    if (!file) {
        return false;
    }
    const bool whole = fread(start, sizeof start - 1, 1, file) == 1;
    fclose(file);
    return whole && strcmp(start, HTML_OPENING) == 0;
}

/* The file behind any links. The caller frees it. */
static char *target_of(const char *path) {
    char *real = realpath(path, NULL);
    return real ? real : must(strdup(path));
}

bool html_file_check(const char *path, fault *why) {
    struct stat status;
    if (stat(path, &status) != 0) {
        const int error = errno;
        if (error != ENOENT || !*path || path[strlen(path) - 1] == '/' ||
            lstat(path, &status) == 0) {
            return cannot_write(path, error, why);
        }
    } else if (S_ISDIR(status.st_mode) || access(path, W_OK) != 0) {
        return cannot_write(path, S_ISDIR(status.st_mode) ? EISDIR : errno, why);
    } else if (!S_ISREG(status.st_mode)) {
        return true;
    } else if (status.st_size > 0 && !is_page(path)) {
        return refuse(why, "--html: %s exists and is not a page of amx-mfu's; name another", path);
    }
    char *target = target_of(path);
    const int error = access(dirname(target), W_OK | X_OK) == 0 ? 0 : errno;
    free(target);
    return !error || cannot_write(path, error, why);
}

bool html_file_differs(const char *path, const char *other, fault *why) {
    struct stat a, b;
    const bool same = other && stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
                      a.st_dev == b.st_dev && a.st_ino == b.st_ino;
    return !same || refuse(why, "--html: %s is the file of results; name another", path);
}

/* Closes the file. Returns 0 or an errno. */
static int write_into(FILE *file, const record_list *records) {
    if (!file) {
        return errno;
    }
    html_write(file, records);
    const int error = fflush(file) == 0 && !ferror(file) ? 0 : errno ? errno : EIO;
    return fclose(file) != 0 && !error ? errno : error;
}

static int replace(const char *target, const struct stat *old, const record_list *records) {
    text draft = {0};
    text_add(&draft, "%s.%ld.part", target, (long)getpid());
    FILE *file = fopen(draft.data, "wxe");
    const bool made = file != NULL;
    int error = write_into(file, records);
    if (!error &&
        ((old && chmod(draft.data, old->st_mode & 0777) != 0) || rename(draft.data, target) != 0)) {
        error = errno;
    }
    if (error && made) {
        unlink(draft.data);
    }
    text_free(&draft);
    return error;
}

bool html_file_write(const char *path, const record_list *records, fault *why) {
    /* A long run gives another file the time to appear there. */
    if (!html_file_check(path, why)) {
        return false;
    }
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    char *target = target_of(path);
    const int error = exists && !S_ISREG(status.st_mode)
                          ? write_into(fopen(path, "we"), records)
                          : replace(target, exists ? &status : NULL, records);
    free(target);
    return !error || error == EPIPE || cannot_write(path, error, why);
}
