// A Pico in rp2040js, wired to modelled HX711s that hold it to the data sheet's timing.
// Reads a scenario as JSON on standard input, runs it in emulated time, and prints what happened.
const { GPIOPinState } = require("rp2040js");
const scenario = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
const { Pico, readUf2 } = require(scenario.runner);

const US = 1e3; // times are in nanoseconds
const GAINS = { 25: 128, 26: 32, 27: 64 };
const violations = [];
let now = 0;

class Hx711 {
  constructor(index, speed) {
    Object.assign(this, { index, period: 1e9 / scenario.rate / speed, ratio: 0, wiring: "sound" });
    Object.assign(this, { clock: false, edgeAt: -1e9, reads: 0, powerDowns: 0 });
    this.reset();
    this.nextAt += (index * this.period) / 7;
  }

  reset() {
    Object.assign(this, { gain: 128, pulses: 0, ready: false, data: true, unsettled: 3 });
    this.nextAt = now + this.period;
  }

  violate(rule) {
    violations.push({ at: now / 1e9, chip: this.index, rule });
  }

  convert() {
    this.nextAt += this.period;
    if (this.clock && now - this.edgeAt > 60 * US) return; // powered down
    if (this.pulses && !GAINS[this.pulses]) this.violate("25 to 27 pulses in a conversion period");
    const gain = GAINS[this.pulses] ?? this.gain;
    if (gain !== this.gain) Object.assign(this, { gain, unsettled: 3 });
    // Until it has settled, four periods after a reset or a change of gain, a result is far off.
    const exact = this.unsettled-- > 0 ? 3e6 : this.ratio * this.gain * 2 ** 24;
    this.code = Math.max(-0x800000, Math.min(0x7fffff, Math.round(exact) + (this.reads % 5) - 2));
    Object.assign(this, { pulses: 0, ready: true, data: false, readyAt: now });
  }

  onClock(high) {
    if (high === this.clock) return;
    const lasted = now - this.edgeAt;
    Object.assign(this, { clock: high, edgeAt: now });
    if (lasted < 0.2 * US) this.violate("T3 and T4: at least 0.2 us");
    if (high) {
      this.early = !this.ready || now - this.readyAt < 0.1 * US;
      this.data = this.pulses >= 24 || Boolean((this.code >> (23 - this.pulses)) & 1);
    } else if (lasted > 60 * US) {
      this.powerDowns++;
      this.reset();
    } else {
      if (lasted > 50 * US) this.violate("T3: at most 50 us");
      if (this.early && this.wiring === "sound") this.violate("T1: a pulse before the data");
      this.reads += ++this.pulses === 25;
    }
  }

  get level() {
    const valid = !this.clock || now - this.edgeAt >= 0.1 * US; // T2
    return { sound: valid ? this.data : !this.data, open: true, shorted: false }[this.wiring];
  }
}

const pico = new Pico(readUf2(scenario.uf2), () => {});
const chips = [0.95, 1.04, 1, 0.98, 1.07, 1.01].map((speed, index) => new Hx711(index, speed));
const alarmPin = [];
let wired = null;
let stallAtPulse = 0;

function wire(mcu) {
  const pin = mcu.gpio[scenario.alarm_pin];
  const note = () => alarmPin.push([now / 1e9, pin.value === GPIOPinState.High]);
  note();
  pin.addListener(note);
  chips.forEach((chip, index) => {
    chip.onClock(false);
    mcu.gpio[scenario.clock_pins[index]].addListener((state) => {
      chip.onClock(state === GPIOPinState.High);
      if (chip.clock && chip.pulses === 10 && stallAtPulse) {
        pass(stallAtPulse);
        stallAtPulse = 0;
      }
      drive(mcu);
    });
  });
  wired = mcu;
}

function drive(mcu) {
  chips.forEach((chip, index) => mcu.gpio[scenario.data_pins[index]].setInputValue(chip.level));
}

function pass(nanos) {
  now += nanos;
  pico.chip.clock.tick(nanos);
}

const actions = {
  ratios: (ratios) => ratios.forEach((ratio, index) => (chips[index].ratio = ratio)),
  wiring: ([index, state]) => (chips[index].wiring = state),
  send: (hex) => pico.incoming.push(...Buffer.from(hex, "hex")),
  stall_us: (microseconds) => (stallAtPulse = microseconds * US),
  crash: () => Object.assign(pico.chip.core, { waiting: false }).exceptionEntry(3),
};

for (const [seconds, action, argument] of scenario.events) {
  while (now < seconds * 1e9) {
    const { core, clock, uart, clkSys } = pico.chip;
    if (wired !== pico.chip) wire(pico.chip);
    for (const chip of chips) if (now >= chip.nextAt) chip.convert();
    drive(pico.chip);
    while (pico.incoming.length && !(uart[0].flags & 0x40)) uart[0].feedByte(pico.incoming.shift());
    core.waiting &&= !core.checkForInterrupts();
    if (core.waiting) pass(Math.min(clock.nanosToNextAlarm, 200 * US));
    for (let step = 0; step < 12 && !core.waiting && wired === pico.chip; step++) {
      pass((core.executeInstruction() * 1e9) / clkSys);
    }
  }
  actions[action]?.(argument);
}

const sent = Buffer.from(pico.outgoing).toString("hex");
console.log(JSON.stringify({ violations, alarmPin, sent, chips }));
