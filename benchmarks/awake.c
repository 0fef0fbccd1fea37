/* Keeps a core from halting, while it takes as little as it can from a sibling thread. */
int main(void)
{
    for (;;)
#ifdef __aarch64__
        __asm__ volatile("yield");
#else
        __builtin_ia32_pause();
#endif
}
