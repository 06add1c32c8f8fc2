// A browser opens six connections to a server. Thumbnails take only some, so that a search never waits for one.

const AT_ONCE = 3;
const waiting = [];
let loading = 0;

/** Call it once `image` is in the page: one that has left the page by its turn is not loaded. */
export function loadInTurn(image, url) {
  waiting.push([image, url]);
  startNext();
}

function startNext() {
  while (loading < AT_ONCE && waiting.length) {
    const [image, url] = waiting.shift();
    if (!image.isConnected) continue;
    loading += 1;
    image.onload = image.onerror = () => {
      loading -= 1;
      startNext();
    };
    image.src = url;
  }
}
