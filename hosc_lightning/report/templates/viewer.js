// The images of a section share one split and one zoom, so every method shows the same region.
for (const section of document.querySelectorAll(".viewer")) {
  const setProperty = (name, value) => section.style.setProperty(name, value);
  const splitSlider = section.querySelector(".split");
  const zoomSlider = section.querySelector(".zoom");
  const applySliders = () => {
    setProperty("--split", `${splitSlider.value}%`);
    setProperty("--zoom", 2 ** zoomSlider.value);
    setProperty("--rendering", zoomSlider.value > 0 ? "pixelated" : "auto");
  };
  const handlePointer = (event) => {
    const rect = event.currentTarget.getBoundingClientRect();
    const x = (100 * (event.clientX - rect.left)) / rect.width;
    const y = (100 * (event.clientY - rect.top)) / rect.height;
    if (event.buttons) {
      splitSlider.value = x;
      applySliders();
    } else {
      setProperty("--origin", `${x}% ${y}%`);
    }
  };
  section.addEventListener("input", applySliders);
  for (const view of section.querySelectorAll(".view")) {
    view.addEventListener("pointermove", handlePointer);
    view.addEventListener("pointerdown", handlePointer);
  }
  applySliders();
}
