#include "tools/isolate/child.h"

#include <errno.h>
#include <fcntl.h>
#include <json-c/json.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 200, CHUNK = 16384, MOST_SAID = 2048, MOST_UNREAD = 1 << 22 };

static const char channel_variable[] = "AMX_MFU_CHANNEL";

const char *child_program(char *const *argv) {
    /* This name outlasts a rebuild. Without AT_BASE it is the loader, which was run by hand. */
    static const char self[] = "/proc/self/exe";
    return getauxval(AT_BASE) && access(self, X_OK) == 0 ? self : argv[0];
}

static int spawn(pid_t *process, char *const *argv, int channel, int printed) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGHUP);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &held);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, printed, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, printed, STDERR_FILENO);
    /* A copy stays open across exec, and keeps clear of the standard three. */
    const int inherited = fcntl(channel, F_DUPFD, STDERR_FILENO + 1);
    setenv(channel_variable, label_of("%d", inherited).text, 1);
    const int error = inherited < 0 ? errno
                                    : posix_spawnp(process, child_program(argv), &files,
                                                   &attributes, argv, environ);
    unsetenv(channel_variable);
    if (inherited >= 0) {
        close(inherited);
    }
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error;
}

bool child_start(child *out, char *const *argv, fault *why) {
    int channel[2], printed[2];
    *out = (child){0};
    /* If it were ignored, as a parent may leave it, the child's fate could not be learnt. */
    signal(SIGCHLD, SIG_DFL);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0) {
        return refuse(why, "cannot start a child process: %s", strerror(errno));
    }
    int error = pipe2(printed, O_CLOEXEC) == 0 ? 0 : errno;
    if (!error) {
        error = spawn(&out->process, argv, channel[1], printed[1]);
        close(printed[1]);
        if (error) {
            close(printed[0]);
        }
    }
    close(channel[1]);
    if (error) {
        close(channel[0]);
        out->process = 0;
        return refuse(why, "cannot start a child process: %s", strerror(error));
    }
    out->channel = channel[0];
    out->printed = printed[0];
    fcntl(out->printed, F_SETFL, O_NONBLOCK);
    return true;
}

void child_send(child *to, record *item) {
    dprintf(to->channel, "%s\n", record_json(item));
    record_drop(item);
}

static void drop_front(text *words, size_t count) {
    if (count && words->data) {
        memmove(words->data, words->data + count, words->length - count + 1);
        words->length -= count;
    }
}

/* False if there was nothing to read. */
static bool relay(child *from) {
    char chunk[CHUNK];
    const ssize_t count = from->printed < 0 ? -1 : read(from->printed, chunk, sizeof chunk);
    if (count == 0) {
        close(from->printed);
        from->printed = -1;
    }
    if (count <= 0) {
        return false;
    }
    if (from->bar) {
        progress_hide(from->bar);
        fwrite(chunk, 1, (size_t)count, stderr);
    }
    text_add(&from->said, "%.*s", (int)count, chunk);
    drop_front(&from->said, from->said.length > MOST_SAID ? from->said.length - MOST_SAID : 0);
    return true;
}

static void relay_rest(child *from) {
    /* Bounded, since a process that the child started may print for ever. */
    for (int chunks = 0; chunks < 64 && relay(from); chunks++) {
    }
}

static record *next_record(child *from) {
    char *end;
    while (from->unread.data && (end = strchr(from->unread.data + from->taken, '\n'))) {
        *end = '\0';
        record *item = json_tokener_parse(from->unread.data + from->taken);
        from->taken = (size_t)(end + 1 - from->unread.data);
        if (json_object_is_type(item, json_type_object)) {
            return item;
        }
        record_drop(item);
    }
    drop_front(&from->unread, from->taken);
    from->taken = 0;
    return NULL;
}

static bool has_ended(const child *which) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)which->process, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
}

child_news child_receive(child *from, record **item) {
    if ((*item = next_record(from))) {
        return CHILD_SPOKE;
    }
    /* Asked first, so that its last words are read. What it forked may hold the channel open. */
    const bool ended = has_ended(from);
    struct pollfd ends[] = {{from->channel, POLLIN, 0}, {from->printed, POLLIN, 0}};
    if (poll(ends, COUNT_OF(ends), ended ? 0 : TICK_MS) < 0) {
        return CHILD_SILENT;
    }
    if (ends[1].revents) {
        relay_rest(from);
    }
    if (!ends[0].revents) {
        return ended ? CHILD_GONE : CHILD_SILENT;
    }
    char chunk[CHUNK];
    const ssize_t count = read(from->channel, chunk, sizeof chunk);
    if (count <= 0 || from->unread.length > MOST_UNREAD) {
        return count < 0 && errno == EINTR ? CHILD_SILENT : CHILD_GONE;
    }
    text_add(&from->unread, "%.*s", (int)count, chunk);
    return (*item = next_record(from)) ? CHILD_SPOKE : CHILD_SILENT;
}

void child_describe_signal(text *how, int number) {
    static const struct {
        int number;
        const char *words;
    } known[] = {
        {SIGSEGV, "crashed with SIGSEGV (access out of bounds)"},
        {SIGBUS, "crashed with SIGBUS (access to memory that is not there)"},
        {SIGILL, "crashed with SIGILL (illegal instruction)"},
        {SIGFPE, "crashed with SIGFPE (division by zero)"},
        {SIGABRT, "crashed with SIGABRT"},
        {SIGKILL, "killed by SIGKILL, most likely for running out of memory"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].number == number) {
            text_add(how, "%s", known[i].words);
            return;
        }
    }
    text_add(how, "killed by signal %d (%s)", number, strsignal(number));
}

/* A sanitizer's summary, or else the last line: an assertion's, say. */
static void add_last_words(text *how, const text *said) {
    const char *all = text_of(said), *end = all + said->length;
    while (end > all && (unsigned char)end[-1] <= ' ') {
        end--;
    }
    const char *line = end, *summary = strstr(all, "SUMMARY: ");
    while (line > all && line[-1] != '\n') {
        line--;
    }
    line = summary ? summary : line;
    for (int i = 0; i < 240 && line + i < end && line[i] != '\n'; i++) {
        text_add(how, "%s%c", i ? "" : ": ", line[i] >= ' ' && line[i] <= '~' ? line[i] : '?');
    }
}

static void await_end(child *which, int milliseconds) {
    for (int i = 0; i < milliseconds && !has_ended(which); i++) {
        relay(which);
        poll(NULL, 0, 1);
    }
}

void child_end(child *which, text *how) {
    if (!which->process) {
        return;
    }
    /* The channel closes a little before the process ends. */
    await_end(which, how ? 1000 : 0);
    const bool by_itself = has_ended(which);
    int status = 0;
    kill(which->process, SIGKILL);
    while (waitpid(which->process, &status, 0) < 0 && errno == EINTR) {
    }
    relay_rest(which);
    if (how && !by_itself && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
        text_add(how, "lost touch with its parent process");
    } else if (how && WIFSIGNALED(status)) {
        child_describe_signal(how, WTERMSIG(status));
        /* If the whole job is being killed, this process must go before it blames a case. */
        poll(NULL, 0, WTERMSIG(status) == SIGKILL ? TICK_MS : 0);
    } else if (how) {
        text_add(how, "exited with status %d", WEXITSTATUS(status));
    }
    if (how && (WIFEXITED(status) || WTERMSIG(status) == SIGABRT)) {
        add_last_words(how, &which->said);
    }
    close(which->channel);
    if (which->printed >= 0) {
        close(which->printed);
    }
    text_free(&which->unread);
    text_free(&which->said);
    *which = (child){0};
}

void child_dismiss(child *which) {
    if (which->process) {
        shutdown(which->channel, SHUT_WR);
        await_end(which, 3000);
        child_end(which, NULL);
    }
}

int child_channel(void) {
    static int channel = -1;
    const char *number = getenv(channel_variable);
    if (number) {
        channel = (int)strtol(number, NULL, 10);
    }
    return channel;
}

void child_settle(void) {
    fcntl(child_channel(), F_SETFD, FD_CLOEXEC);
    unsetenv(channel_variable);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "amx-mfu-child");
    /* A night of crashes must not fill the disk. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setvbuf(stdout, NULL, _IOLBF, 0);
    /* When memory runs out, the kernel is to take this process and spare its parent. */
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}
