/* One part of a grid, for one job of an array. The parts never talk to each other. */
#include "tools/machine/threads.h"
#include "tools/sweep/sweep.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_SHARDS = 10000 };

bool shard_parse(sweep *self, fault *why) {
    const char *words = self->now->asked.word[FLAG_SHARD];
    self->shards = 1;
    if (!words) {
        return true;
    }
    char *end;
    const long index = strtol(words, &end, 10);
    const bool paired = isdigit((unsigned char)*words) && *end == '/';
    self->shards = paired ? strtol(end + 1, &end, 10) : 0;
    if (*end || self->shards < 1 || self->shards > MOST_SHARDS || index > self->shards) {
        return refuse(why,
                      "--shard: cannot use '%.60s'; give I/N, with N up to %d and I from 0 to N-1 "
                      "or from 1 to N",
                      words, MOST_SHARDS);
    }
    self->shard = index % self->shards;
    return true;
}

/* A job goes to one shard whole. So do a block and its tasks, of whose times it is the sum. */
static size_t count_together(const job *jobs, size_t most) {
    for (size_t count = 1; count < most && job_follows(&jobs[count - 1], &jobs[count]); count++) {
        if (job_is_sum(&jobs[count], *jobs[count].stages)) {
            return count + 1;
        }
    }
    return 1;
}

/* In whole numbers, and from the job alone, so that every node comes to the same division. */
static uint64_t load_of(const job *work) {
    const llm_work count =
        llm_count(&work->problem, work->problem.task == LLM_GEMM ? LLM_OP : LLM_TASK);
    return (300 + count.flops / 1000000000 + count.bytes / 1000000) * work->stage_count *
           work->rival_count;
}

void shard_choose(sweep *self) {
    uint64_t *loads = must_allocate((size_t)self->shards, sizeof *loads);
    ledger_entry *entry = self->entries;
    const job *work = self->all.jobs, *end = work + self->all.count;
    while (work < end) {
        long lightest = 0;
        for (long i = 1; i < self->shards; i++) {
            lightest = loads[i] < loads[lightest] ? i : lightest;
        }
        for (size_t left = count_together(work, (size_t)(end - work)); left; left--, work++) {
            loads[lightest] += load_of(work);
            for (size_t i = 0; i < work->stage_count * work->rival_count; i++) {
                entry++->state = lightest == self->shard ? ENTRY_TO_RUN : ENTRY_ELSEWHERE;
            }
        }
    }
    free(loads);
}

static struct flock lock_on(unsigned socket, short type) {
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = socket, .l_len = 1};
}

socket_claim socket_claim_open(const sweep *self) {
    /* A read lock on byte N of a file that every node has stands for socket N. Any user can take
     * and see one, and it ends with its process. */
    socket_claim claim = {.file = open("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC),
                          .sockets = must(hwloc_bitmap_alloc())};
    const placement *where = &self->now->machine.where;
    team crew = team_of(where, grid_most_threads(&self->all));
    hwloc_cpuset_t allowed = threads_allowed_cpus(where->topology);
    hwloc_obj_t socket = NULL;
    while ((socket = hwloc_get_next_obj_by_type(where->topology, HWLOC_OBJ_PACKAGE, socket))) {
        if (!hwloc_bitmap_intersects(socket->cpuset, crew.cpus)) {
            continue;
        }
        const unsigned number = socket->os_index == HWLOC_UNKNOWN_INDEX ? 0 : socket->os_index;
        struct flock lock = lock_on(number, F_RDLCK);
        fcntl(claim.file, F_OFD_SETLK, &lock);
        hwloc_bitmap_set(claim.sockets, number);
        if (self->shards > 1 && !hwloc_bitmap_isincluded(socket->complete_cpuset, allowed)) {
            say("note: this shard has only a part of socket %u, and shares its cache, memory and "
                "clock with whatever has the rest; ask Slurm for --exclusive",
                number);
        }
    }
    hwloc_bitmap_free(allowed);
    team_free(&crew);
    return claim;
}

bool socket_claim_shared(socket_claim *claim) {
    for (int socket = -1; (socket = hwloc_bitmap_next(claim->sockets, socket)) >= 0;) {
        struct flock lock = lock_on((unsigned)socket, F_WRLCK);
        if (fcntl(claim->file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) {
            if (!claim->warned) {
                say("note: another sweep or shard shares socket %d, and each slows the other; "
                    "those rows get shared_socket",
                    socket);
            }
            return claim->warned = true;
        }
    }
    return false;
}

void socket_claim_close(socket_claim *claim) {
    if (claim->file >= 0) {
        close(claim->file);
    }
    hwloc_bitmap_free(claim->sockets);
}
