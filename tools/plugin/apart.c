#include "tools/plugin/apart.h"

#include "tools/isolate/child.h"
#include "tools/machine/stopwatch.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void serve(void (*work)(void *), void *data, size_t bytes, int out) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    work(data);
    fflush(stdout);
    _exit(write(out, data, bytes) != (ssize_t)bytes);
}

static apart_end receive(int in, char *answer, size_t bytes, double deadline) {
    for (size_t done = 0; done < bytes;) {
        const double left = deadline - stopwatch_now();
        if (left <= 0) {
            return APART_TIMED_OUT;
        }
        if (poll(&(struct pollfd){in, POLLIN, 0}, 1, (int)ceil(1000 * fmin(left, 60))) > 0) {
            const ssize_t got = read(in, answer + done, bytes - done);
            if (got <= 0) {
                return APART_DIED;
            }
            done += (size_t)got;
        }
    }
    return APART_DONE;
}

static label describe(int status) {
    if (!WIFSIGNALED(status)) {
        return label_of("exited with status %d", WEXITSTATUS(status));
    }
    text words = {0};
    child_describe_signal(&words, WTERMSIG(status));
    const label how = label_of("%s", text_of(&words));
    text_free(&words);
    return how;
}

apart_end run_apart(void (*work)(void *data), void *data, size_t bytes, double seconds,
                    label *how) {
    int ends[2] = {-1, -1};
    fflush(NULL);
    const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        serve(work, data, bytes, ends[1]);
    }
    *how = label_of("could not be given a process: %s", strerror(errno));
    apart_end end = APART_DIED;
    close(ends[1]);
    if (child > 0) {
        char *answer = must_allocate(1, bytes);
        end = receive(ends[0], answer, bytes, stopwatch_now() + seconds);
        int status = 0;
        if (end == APART_TIMED_OUT) {
            kill(child, SIGKILL);
        }
        waitpid(child, &status, 0);
        memcpy(data, answer, end == APART_DONE ? bytes : 0);
        free(answer);
        *how =
            end == APART_TIMED_OUT ? label_of("did not finish in %g s", seconds) : describe(status);
    }
    close(ends[0]);
    return end;
}
