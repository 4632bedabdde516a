// A browser opens only six connections to a server. A slow model's pictures would hold all of them,
// and an answer or an undo would wait behind those. So they take turns.

export class Lane {
  #free;
  #waiting = [];

  constructor(width) {
    this.#free = width;
  }

  async run(work) {
    if (this.#free > 0) this.#free -= 1;
    else await new Promise((resolve) => this.#waiting.push(resolve));
    try {
      return await work();
    } finally {
      if (this.#waiting.length > 0) this.#waiting.shift()();
      else this.#free += 1;
    }
  }
}
