package kernels

// algorithm is what the kernels run. [Source] puts another file in this one's place.
type algorithm = search
