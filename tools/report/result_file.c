#include "tools/report/result_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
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

static bool prepare_to_append(int file, const char *path, off_t size, fault *why) {
    static const char opening[] = "{\"type\":";
    char start[sizeof opening] = "", last = '\n';
    const int reader = open(path, O_RDONLY | O_CLOEXEC);
    if (reader < 0) {
        return refuse(why, "--out: cannot read %s: %s", path, strerror(errno));
    }
    const ssize_t length = pread(reader, start, sizeof start - 1, 0);
    const bool is_ours = length > 0 && memcmp(start, opening, (size_t)length) == 0 &&
                         pread(reader, &last, 1, size - 1) == 1;
    close(reader);
    if (!is_ours) {
        return refuse(why, "--out: %s exists and is not a file of results; name another", path);
    }
    /* A killed run may have left half a line, which must not spoil the next. */
    const int error = last == '\n' ? 0 : write_all(file, "\n", 1);
    if (error) {
        return refuse(why, "--out: cannot write to %s: %s", path, strerror(error));
    }
    say("adding to the results already in %s", path);
    return true;
}

int result_file_open(const char *path, fault *why) {
    const int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0) {
        fault_set(why, "--out: cannot open %s: %s", path, strerror(errno));
        return -1;
    }
    struct stat status;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        !prepare_to_append(file, path, status.st_size, why)) {
        close(file);
        return -1;
    }
    return file;
}

int result_file_append(int file, record *item) {
    text line = {0};
    text_add(&line, "%s\n", record_json(item));
    const int error = write_all(file, text_of(&line), line.length);
    text_free(&line);
    return error;
}
