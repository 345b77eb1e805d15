"""Outside agents as arms: any `Runnable` or function, asked and watched from without."""
