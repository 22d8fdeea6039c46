// Package manual holds the tests of what a new user meets: installing, the public
// packages, and every command, program and link of the README and docs/.
package manual
