// Calls one function on rp2040js's Cortex-M0+, and prints the cycles that it took.
const { RP2040 } = require("rp2040js");

const { entry, sections } = JSON.parse(require("fs").readFileSync(0, "utf8"));
const mcu = new RP2040();
for (const { address, bytes } of sections) {
  const [memory, base] = address < 0x20000000 ? [mcu.flash, 0x10000000] : [mcu.sram, 0x20000000];
  memory.set(bytes, address - base);
}
const RETURN = 0x100;
Object.assign(mcu.core, { SP: 0x20040000, LR: RETURN | 1, PC: entry & ~1 });
let cycles = 0;
while (mcu.core.PC !== RETURN) cycles += mcu.core.executeInstruction();
console.log(cycles);
