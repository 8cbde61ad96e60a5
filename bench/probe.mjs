// One measurement, in a process of its own, on Node or Bun: `probe.mjs NAME ARGUMENT…` runs the default export of
// `probes/NAME.mjs` and prints its figures as JSON.

const { default: measure } = await import(`./probes/${process.argv[2]}.mjs`)
console.log(JSON.stringify(await measure(...process.argv.slice(3))))
process.exit()
