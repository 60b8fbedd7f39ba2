/* A small program with some of everything that reports look up. It ends with a fault, three calls deep. */
struct state {
    unsigned count, values[4];
};
static volatile struct state state = {.count = 3};
static volatile unsigned cleared;

static inline void store(unsigned address) { *(volatile unsigned *)address = cleared; }

__attribute__((noinline)) void descend(unsigned depth) __asm__("_ZN4demo7descendIjEEvT_");
void descend(unsigned depth) {
    if (depth)
        descend(depth - 1);
    store(0x7000000);
    state.values[depth % 4]++;
}

void _start(void) { descend(state.count); }

void _start_brisc(void) { descend(state.count); }

void _start_ncrisc(void) {
    while (!cleared) {}
}
