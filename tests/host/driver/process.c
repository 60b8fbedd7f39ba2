/* A host's own signals, threads and children, beside its use of the card. */
#include "card.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

static struct window l1;
static sigjmp_buf recovery;
static void *volatile fault_address;
static volatile sig_atomic_t caught, ticks;

static void handle(int number, void (*handler)(int, siginfo_t *, void *)) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    CHECK(sigaction(number, &action, NULL) == 0);
}

static void recover(int number, siginfo_t *info, void *context) {
    (void)context;
    caught = number, fault_address = info->si_addr;
    ++*word(l1, 0);
    siglongjmp(recovery, 1);
}

static void allow(int number, siginfo_t *info, void *context) {
    (void)context;
    caught = number;
    mprotect((void *)((uintptr_t)info->si_addr / PAGE * PAGE), PAGE, PROT_READ | PROT_WRITE);
}

static void expect_fault(int number, volatile uint8_t *address) {
    caught = 0;
    if (!sigsetjmp(recovery, 1)) *address = 1;
    CHECK(caught == number && fault_address == address);
}

static uint8_t *beyond_a_file(void *at) {
    return mmap(at, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
}

/* One handler is set before the card is mapped, and one after. */
static void handlers(void) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = new_pages(16), .ss_size = 16 * PAGE}, NULL) == 0);
    handle(SIGBUS, recover);
    int card = open_card();
    l1 = map_tile(card, 0);
    handle(SIGSEGV, recover);
    struct sigaction found;
    CHECK(sigaction(SIGBUS, NULL, &found) == 0 && found.sa_sigaction == recover);

    uint8_t *pages = new_pages(2);
    CHECK(mprotect(pages + PAGE, PAGE, PROT_NONE) == 0);
    expect_fault(SIGSEGV, pages + PAGE);
    expect_fault(SIGBUS, beyond_a_file(NULL));
    struct window other = map_tile(card, 0);
    CHECK(mprotect(other.bytes, WINDOW, PROT_READ) == 0);
    expect_fault(SIGSEGV, other.bytes + 8);
    CHECK(munmap(other.bytes, WINDOW) == 0 && beyond_a_file(other.bytes) == other.bytes);
    expect_fault(SIGBUS, other.bytes);
    CHECK(*word(l1, 0) == 4);

    /* A copy from the card faults halfway, and goes on once the handler has cured that. */
    handle(SIGSEGV, allow);
    *word(l1, 2 * PAGE - 4) = 42;
    uint8_t *to = pages, *from = l1.bytes;
    size_t count = 2 * PAGE;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    CHECK(caught == SIGSEGV && pages[2 * PAGE - 4] == 42);
}

static void null_pointer(void) {
    *word(map_tile(open_card(), 0), 0) = 1;
    *(volatile int *)fault_address = 1;
}

static void bus_error(void) {
    *word(map_tile(open_card(), 0), 0) = 1;
    CHECK(signal(SIGBUS, SIG_IGN) == SIG_DFL && raise(SIGBUS) == 0);
    puts("ignored");
    *(volatile uint8_t *)beyond_a_file(NULL) = 1;
}

static void tick(int number, siginfo_t *info, void *context) {
    (void)number, (void)info, (void)context;
    ++*word(l1, 4), ticks++;
}

static void *count_up(void *unused) {
    for (int round = 0; round < 2000; round++) __atomic_fetch_add(word(l1, 0), 1, __ATOMIC_SEQ_CST);
    return unused;
}

/* The threads have small stacks and block every signal. Meanwhile a timer's handler uses the card too. */
static void threads(void) {
    l1 = map_tile(open_card(), 0);
    handle(SIGALRM, tick);
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 64 << 10) == 0);
    pthread_t counters[3];
    for (int index = 0; index < 3; index++) CHECK(pthread_create(&counters[index], &small, count_up, NULL) == 0);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    errno = EDOM;
    do CHECK(*word(l1, 8) == 0 && errno == EDOM); while (ticks < 20);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    for (int index = 0; index < 3; index++) pthread_join(counters[index], NULL);
    CHECK(*word(l1, 0) == 3 * 2000 && *word(l1, 4) == (uint32_t)ticks);
}

/* The children are forked while another thread uses the card. */
static void children(void) {
    l1 = map_tile(open_card(), 0);
    *word(l1, 8) = 42;
    pthread_t counter;
    CHECK(pthread_create(&counter, NULL, count_up, NULL) == 0);
    for (int round = 0; round < 5; round++) {
        int status;
        pid_t child = fork();
        if (child == 0) exit((int)*word(map_tile(open_card(), 0), 8) + (int)*word(l1, 8));
        CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 84);
    }
    CHECK(system("test -c /dev/tenstorrent/0") == 0);
    pthread_join(counter, NULL);
    CHECK(*word(l1, 0) == 2000);
}

/* The child has a copy of the board. */
static void child_writes(void) {
    l1 = map_tile(open_card(), 0);
    int status;
    if (fork() == 0) exit((int)++*word(l1, 0));
    CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 1 && *word(l1, 0) == 0);
}

int main(int count, char **arguments) {
    struct scenario scenarios[] = {
        {"handlers", handlers}, {"null_pointer", null_pointer}, {"bus_error", bus_error},
        {"threads", threads},   {"children", children},         {"child_writes", child_writes},
        {0},
    };
    return run_scenario(scenarios, count, arguments);
}
