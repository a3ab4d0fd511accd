/* Each step is a command of its own, so that one that crashes leaves the others to run. */
#include "tools/isolate/child.h"
#include "tools/machine/stopwatch.h"
#include "tools/selftest/selftest.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static int spawn(const subcommand *which, int printed, pid_t *process) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, printed, STDOUT_FILENO);
    if (which->merges_errors) {
        posix_spawn_file_actions_adddup2(&files, printed, STDERR_FILENO);
    }
    char *const *argv = which->words.words;
    signal(SIGCHLD, SIG_DFL);
    const int error = posix_spawnp(process, child_program(argv), &files, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

/* False if its time ran out. */
static bool read_lines(const subcommand *which, int printed) {
    const double deadline = stopwatch_now() + which->most_seconds;
    text line = {0};
    bool open = true;
    while (open && stopwatch_now() < deadline) {
        if (poll(&(struct pollfd){printed, POLLIN, 0}, 1, 1000) <= 0) {
            continue;
        }
        char chunk[4096];
        const ssize_t count = read(printed, chunk, sizeof chunk - 1);
        open = count > 0;
        chunk[open ? count : 0] = '\0';
        for (char *rest = chunk; rest;) {
            text_add(&line, "%s", strsep(&rest, "\n"));
            if (rest) {
                which->take(which->context, text_of(&line));
                text_free(&line);
            }
        }
    }
    text_free(&line);
    return !open;
}

static int await(const subcommand *which, pid_t process, int printed, text *how) {
    const bool in_time = read_lines(which, printed);
    if (!in_time) {
        kill(process, SIGKILL);
    }
    int status = 0;
    while (waitpid(process, &status, 0) < 0 && errno == EINTR) {
    }
    if (!in_time) {
        text_add(how, "stopped after %.0f s", which->most_seconds);
        return SUBCOMMAND_LATE;
    }
    if (WIFSIGNALED(status)) {
        text_add(how, "killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
        return SUBCOMMAND_DIED;
    }
    if (WEXITSTATUS(status)) {
        text_add(how, "exited with status %d", WEXITSTATUS(status));
    }
    return WEXITSTATUS(status);
}

int subcommand_run(subcommand *which, text *how) {
    int ends[2], status = SUBCOMMAND_DIED;
    int error = pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
    if (!error) {
        pid_t process;
        error = spawn(which, ends[1], &process);
        close(ends[1]);
        status = error ? status : await(which, process, ends[0], how);
        close(ends[0]);
    }
    if (error) {
        text_add(how, "could not start: %s", strerror(error));
    }
    word_list_free(&which->words);
    return status;
}
