package ptxstore_test

import (
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre/engine/ptxstore"
)

func Example() {
	store, err := ptxstore.Open(ptxstore.Options{MemoryOnly: true})
	if err != nil {
		log.Fatal(err)
	}
	key := ptxstore.Key{1} // engine.Key gives that of a program
	if err := store.Put(key, ".version 6.3"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(store.Get(key))
	// Output: .version 6.3 true <nil>
}
