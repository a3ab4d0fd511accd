#include "tools/report/result_file.h"

#include <errno.h>
#include <fcntl.h>
#include <json-c/json.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static int write_all(int file, const char *bytes, size_t count) {
    while (count) {
        const ssize_t written = write(file, bytes, count);
        if (written < 0 && errno != EINTR) {
            return errno;
        }
        if (written > 0) {
            bytes += written;
            count -= (size_t)written;
        }
    }
    return 0;
}

static const char opening[] = "{\"type\":";

/* Whether the bytes begin a record, as far as they go. */
static bool begins_record(const char *bytes, size_t count) {
    return memcmp(bytes, opening, count < strlen(opening) ? count : strlen(opening)) == 0;
}

static bool is_ours(int reader, const char *path, fault *why) {
    static const char mark[] = "\xef\xbb\xbf";
    char start[sizeof mark + sizeof opening] = "";
    const ssize_t length = pread(reader, start, sizeof start, 0);
    const size_t skipped = strncmp(start, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    return (length >= 0 && begins_record(start + skipped, (size_t)length - skipped)) ||
           refuse(why, "--out: %s exists and is not a file of results; name another", path);
}

/* A killed run may have left half a line, which must not spoil the next. */
static bool end_line(int reader, int file, const char *path, fault *why) {
    const off_t size = lseek(reader, 0, SEEK_END);
    char last = '\n';
    const bool ended = size <= 0 || pread(reader, &last, 1, size - 1) != 1 || last == '\n';
    const int error = ended ? 0 : write_all(file, "\n", 1);
    return !error || refuse(why, "--out: cannot write to %s: %s", path, strerror(error));
}

static bool prepare_to_append(int file, const char *path, fault *why) {
    const int reader = open(path, O_RDONLY | O_CLOEXEC);
    if (reader < 0) {
        return refuse(why, "--out: cannot read %s: %s", path, strerror(errno));
    }
    const bool ok = is_ours(reader, path, why) && end_line(reader, file, path, why);
    close(reader);
    if (ok) {
        say("adding to the results already in %s", path);
    }
    return ok;
}

/* A file system that has no locks is no reason to stop. */
static bool lock(int file, int kind, const char *path, fault *why) {
    /* A run that has just been killed may hold on for a moment. */
    for (int tries = 0; flock(file, kind | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++) {
        if (tries == 20) {
            return refuse(why, "--out: another run is writing to %s; wait for it, or name another",
                          path);
        }
        poll(NULL, 0, 10);
    }
    return true;
}

static int open_to_append(const char *path, int access, struct stat *status, fault *why) {
    const int file = open(path, access | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0) {
        fault_set(why, "--out: cannot open %s: %s", path, strerror(errno));
    } else if (fstat(file, status) != 0) {
        *status = (struct stat){0};
    }
    return file;
}

int result_file_open(const char *path, fault *why) {
    struct stat status;
    const int file = open_to_append(path, O_WRONLY, &status, why);
    if (file >= 0 && S_ISREG(status.st_mode) &&
        !(lock(file, LOCK_SH, path, why) &&
          (!status.st_size || prepare_to_append(file, path, why)))) {
        close(file);
        return -1;
    }
    return file;
}

void result_file_mend(int file) {
    enum { MOST_BYTES = 1 << 20 };
    const off_t size = lseek(file, 0, SEEK_END), from = size > MOST_BYTES ? size - MOST_BYTES : 0;
    char *tail = must_allocate(MOST_BYTES + 1, 1);
    const ssize_t length = size > 0 ? pread(file, tail, (size_t)(size - from), from) : 0;
    if (length > 0 && length == size - from) {
        const char *end = memrchr(tail, '\n', (size_t)length), *line = end ? end + 1 : tail;
        /* A power cut leaves zeros. A record that lacks only its line break is kept. */
        record *whole = json_tokener_parse(line);
        const off_t kept = from + (line - tail) + (whole ? (off_t)strlen(line) : 0);
        if (kept < size && (end || !from) && begins_record(line, strlen(line)) &&
            ftruncate(file, kept) != 0) {
            say("note: cannot remove half a line: %s", strerror(errno));
        }
        record_drop(whole);
    }
    free(tail);
}

int result_file_claim(const char *path, bool is_shard, fault *why) {
    struct stat status;
    const int file = open_to_append(path, O_RDWR, &status, why);
    if (file < 0) {
        return -1;
    }
    struct statfs system;
    const bool unlocked =
        is_shard && fstatfs(file, &system) == 0 && system.f_type == NFS_SUPER_MAGIC;
    bool ok =
        (S_ISREG(status.st_mode) ||
         refuse(why, "--out: a sweep reads its results back, and %s is no plain file", path)) &&
        (unlocked || lock(file, LOCK_EX, path, why)) && is_ours(file, path, why);
    if (ok) {
        result_file_mend(file);
        ok = end_line(file, file, path, why);
    }
    if (!ok) {
        close(file);
    }
    return ok ? file : -1;
}

bool result_file_make_folders(const char *path, fault *why) {
    char *folder = must(strdup(path));
    bool ok = true;
    for (char *slash = folder; ok && *slash && (slash = strchr(slash + 1, '/'));) {
        struct stat status;
        *slash = '\0';
        ok = stat(folder, &status) == 0 || mkdir(folder, 0777) == 0 || errno == EEXIST ||
             refuse(why, "cannot make the folder %s: %s; name another with --out", folder,
                    strerror(errno));
        *slash = '/';
    }
    free(folder);
    return ok;
}

int result_file_append(int file, record *item) {
    text line = {0};
    text_add(&line, "%s\n", record_json(item));
    const int error = write_all(file, text_of(&line), line.length);
    text_free(&line);
    return error;
}
