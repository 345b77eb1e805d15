"""How every format writes what plain text lacks: exponents, symbols, equations, merged cells."""
