// Rewrites the golden files in tests/behaviour/commands/snapshots with what the commands print now.

import { run } from './shell.mjs'

process.env.INSTA_UPDATE = 'always'
run('cargo', ['test', '--locked', '--test', 'behaviour', 'commands::goldens'])
