#include "tools/tune/save.h"

#include <amx/tuning.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool append(tuning_writer *out, off_t size, const text *lines, fault *why) {
    for (size_t done = 0; done < lines->length;) {
        const ssize_t written = write(out->file, lines->data + done, lines->length - done);
        if (written < 0 && errno != EINTR) {
            fault_set(why, "cannot write to %s: %s", out->path, strerror(errno));
            /* Half of "kc=1024" would be read as another size. */
            if (done && ftruncate(out->file, size) != 0) {
                say("note: the last line of %s is cut short; remove it", out->path);
            }
            return false;
        }
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

static bool begin(tuning_writer *out, fault *why) {
    struct stat status;
    if (fstat(out->file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        amx_tuning *old;
        if (amx_tuning_read(out->path, &old) != AMX_OK) {
            return refuse(why, "--tuning: cannot add to %s: %s", out->path, amx_last_error());
        }
        amx_tuning_destroy(old);
        return true;
    }
    text head = {0};
    text_add(&head, "amx-tuning %d\n", AMX_TUNING_VERSION);
    const bool written = append(out, 0, &head, why);
    text_free(&head);
    return written;
}

bool tuning_writer_open(tuning_writer *out, const char *path, fault *why) {
    *out = (tuning_writer){path, open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), -1};
    if (out->file < 0) {
        return refuse(why, "--tuning: cannot open %s: %s", path, strerror(errno));
    }
    /* A file system that has no locks is no reason to stop. */
    flock(out->file, LOCK_EX);
    const bool ok = begin(out, why);
    flock(out->file, LOCK_UN);
    return ok;
}

bool tuning_writer_add(tuning_writer *out, const char *key, const char *settings,
                       const char *comment, fault *why) {
    flock(out->file, LOCK_EX);
    const off_t size = lseek(out->file, 0, SEEK_END);
    text lines = {0};
    /* Another machine may have written since. */
    if (out->end < 0 || size != out->end) {
        text_add(&lines, "\ncpu %s  # amx-mfu %s\n", amx_tuning_cpu(), AMX_VERSION);
    }
    text_add(&lines, "%s :%s%s  # %s\n", key, *settings ? " " : "", settings, comment);
    const bool written = append(out, size, &lines, why);
    out->end = written ? size + (off_t)lines.length : -1;
    flock(out->file, LOCK_UN);
    text_free(&lines);
    return written;
}

void tuning_writer_close(tuning_writer *out) {
    if (out->file >= 0) {
        close(out->file);
    }
}
