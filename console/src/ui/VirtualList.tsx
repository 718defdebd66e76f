import { useEffect, useImperativeHandle, useRef, useState, type ReactNode, type Ref } from "react";

// Browsers cap an element's height. Past this, a pixel of scrolling stands for more than a pixel of rows.
const TALLEST_PX = 8_000_000;
const SPARE_ROWS = 10;

export interface ListHandle {
  scrollToRow: (index: number) => void;
}

interface Props {
  label: string;
  className: string;
  length: number;
  rowPx: number;
  row: (index: number) => ReactNode;
  onScroll?: (first: number, last: number) => void;
  ref?: Ref<ListHandle>;
}

/** Renders only the rows in view. They all have one height. */
export function VirtualList({ label, className, length, rowPx, row, onScroll, ref }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const [viewPx, setViewPx] = useState(800);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setViewPx(entry!.contentRect.height));
    observer.observe(box.current!);
    return () => observer.disconnect();
  }, []);

  const height = Math.min(length * rowPx, TALLEST_PX);
  const scale = height < TALLEST_PX ? 1 : (length * rowPx - viewPx) / (height - viewPx);
  useImperativeHandle(ref, () => ({ scrollToRow: (index) => box.current?.scrollTo({ top: (index * rowPx) / scale }) }));

  const first = Math.max(0, Math.floor((top * scale) / rowPx) - SPARE_ROWS);
  const end = Math.min(length, first + Math.ceil(viewPx / rowPx) + 2 * SPARE_ROWS);
  return (
    <div
      ref={box}
      className={`virtual ${className}`}
      role="group"
      aria-label={label}
      tabIndex={0}
      onScroll={({ currentTarget: { scrollTop } }) => {
        setTop(scrollTop);
        onScroll?.(Math.ceil((scrollTop * scale) / rowPx), Math.ceil((scrollTop * scale + viewPx) / rowPx));
      }}
    >
      <div style={{ height }}>
        <div style={{ transform: `translateY(${first * rowPx - top * (scale - 1)}px)` }}>
          {Array.from({ length: Math.max(0, end - first) }, (_, at) => row(first + at))}
        </div>
      </div>
    </div>
  );
}
